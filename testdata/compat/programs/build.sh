#!/usr/bin/env bash
# Rebuilds the libraries of results.tsv, with CUDA 13.0.
set -euo pipefail
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# library NAME 'FLAGS OF first' 'FLAGS OF second' 'FLAGS OF THE LINK'
library() {
    local first second link
    read -ra first <<<"$2"
    read -ra second <<<"$3"
    read -ra link <<<"$4"
    nvcc -c -Xcompiler -fPIC "${first[@]}" -DNAME=first unit.cu -o "$work/first.o"
    nvcc -c -Xcompiler -fPIC "${second[@]}" -DNAME=second unit.cu -o "$work/second.o"
    nvcc -shared -Xcompiler -fPIC -cudart shared -cudadevrt none -Xlinker -s "${link[@]}" \
        "$work/first.o" "$work/second.o" -o "$1.so"
    chmod a-x "$1.so"
}

sm80='-gencode arch=compute_80,code=sm_80'
sm90='-gencode arch=compute_90,code=sm_90'
library ptx-inputs '-dc -arch=sm_80' '-dc -arch=sm_80' "$sm80"
library one-ptx-input '-dc -arch=sm_80' "-dc $sm80" "$sm80"
library cubin-inputs "-dc $sm80 $sm90" "-dc $sm80 $sm90" "$sm80"
library cubin-and-ptx-inputs "-dc $sm80 $sm90" '-dc -arch=sm_80' "$sm80"
library input-left-out "-dc $sm80 $sm90" "-dc $sm80" "$sm80 $sm90"
library linked-from-ptx '-dc -arch=sm_80' '-dc -arch=sm_80' "$sm90"
library linked-with-no-arch '-dc -arch=sm_90' '-dc -arch=sm_90' ''
library variable-only "$sm90" "-DVARIABLE $sm80" "$sm90"
