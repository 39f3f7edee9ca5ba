#!/usr/bin/env bash
# A tour of fatinspect on a bundled program. `./dev run` shows it.
set -euo pipefail
cd "$(dirname "$0")/../testdata/samples"

bold='' plain=''
if [[ -t 1 && -z ${NO_COLOR:-} ]]; then
    bold=$'\033[1m' plain=$'\033[0m'
fi

# step QUESTION COMMAND [EXIT CODE]
step() {
    local status=0
    printf '%s# %s\n$ %s%s\n' "$bold" "$1" "$2" "$plain"
    eval "$2" || status=$?
    echo
    ((status == ${3:-0}))
}

step 'What is it built for, and where does it run?' 'fatinspect app'
step 'Will it run on a T4?' 'fatinspect check app --gpu T4' 1
step 'How well does a kernel fill an A100?' 'fatinspect occupancy app --kernel smooth --gpu A100 --block 256'
step 'What does one kernel compute?' 'fatinspect run app saxpy --block 8 8 2.0 f32:8=iota f32:8=1'
step 'Did the compiler get this kernel right?' 'fatinspect verify ring.fatbin' 1
if [[ $(uname -m) == x86_64 ]]; then # the bundled programs' host code
    step 'Run the whole program, with no GPU.' 'fatinspect exec -- ./app'
    step 'And find the bug in another.' 'fatinspect exec -- ./scale' 1
fi
echo 'Try your own: ./dev run FILE, or ./dev run --help'
