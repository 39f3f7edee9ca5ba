#!/bin/sh
# Builds this folder's binaries with nvcc 13.0.
set -eu
cd "$(dirname "$0")"
link() { nvcc -cudart shared -cudadevrt none -Xlinker -s --compress-mode=size "$@"; }
link -gencode arch=compute_75,code=compute_75 -gencode arch=compute_80,code=sm_86 code.cu -o code
link -gencode arch=compute_90a,code=sm_90a code.cu -o code_no_ptx
nvcc -fatbin -DNEWER --compress-mode=size -gencode 'arch=compute_75,code=[sm_75,compute_75]' \
    -gencode arch=compute_90,code=sm_90 code.cu -o code.fatbin

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
nvcc -dc -Xcompiler -fPIC -arch=sm_90 parts.cu -o "$work/caller.o"
nvcc -dc -Xcompiler -fPIC -gencode arch=compute_90,code=sm_90 -DCALLEE parts.cu -o "$work/callee.o"
link -shared -arch=sm_90 "$work/caller.o" "$work/callee.o" -o parts.so
