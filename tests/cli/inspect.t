# Plain use of list, kernels and ptx.
$ cp "$DATA"/corpus/{cu130_default.o,cu130_resources.o,cu132_cubin_only.o,cu124_rdc.so,host_only.o} .
$ fatinspect list cu130_default.o
  module  image  origin      section * offset  kind   target      ISA * size * stored  compression
       0      0  registered  .nv_fatbin * cubin  sm_75 * none
       0      1  registered  .nv_fatbin * ptx    compute_75  9.0 * zstd
$ fatinspect list host_only.o
! fatinspect: host_only.o: no device code in this ELF object
$ fatinspect list - --format csv < cu130_default.o | cut -d, -f1,8,9
file,kind,target
-,cubin,sm_75
-,ptx,compute_75

# Filters take any spelling of a kernel, and one that matches nothing lists what is there.
$ for name in fill demo::fill 'fill<double, 3>' 'f*l' '_ZN4demo*'; do \
    fatinspect kernels cu130_resources.o --target 90 --kernel "$name" | grep -c demo::fill; done
1
1
1
1
1
$ fatinspect kernels cu130_default.o --kernel scael
! fatinspect: --kernel scael matches nothing; there is mirror, scale; did you mean scale?
[exit 2]
$ fatinspect list cu130_resources.o --target sm_90
! fatinspect: --target sm_90 matches nothing; there is sm_75, sm_90a, sm_100, compute_100
[exit 2]
$ fatinspect kernels cu130_default.o --target compute_75 --format csv | cut -d, -f4,5 | sort
compute_75,_Z6mirrorPi
compute_75,scale
target,name

# ptx cuts the other kernels out, and what is left is still a module.
$ fatinspect ptx cu130_default.o --kernel mirror -o mirror.ptx
$ fatinspect kernels mirror.ptx --format csv | cut -d, -f5
name
_Z6mirrorPi
$ fatinspect ptx cu124_rdc.so --target sm_90 | grep '^// cu124'
// cu124_rdc.so: module 1, compute_90
// cu124_rdc.so: module 2, compute_90
$ fatinspect ptx cu132_cubin_only.o
! fatinspect: cu132_cubin_only.o: it holds no PTX, * -gencode arch=compute_120,code=compute_120 *
[exit 3]

# Wrong usage names the mistake.
$ fatinspect kernls cu130_default.o
! fatinspect: kernls is neither a file nor a command; did you mean kernels?
[exit 2]
$ fatinspect list --targt sm_75 cu130_default.o
! fatinspect: list has no option --targt; did you mean --target?
! See `fatinspect list --help`.
[exit 2]
$ fatinspect list cu130_default.o --format junit
! fatinspect: --format junit: list prints text, json, csv or markdown
! See `fatinspect list --help`.
[exit 2]
$ fatinspect list cu130_default.o --threads 0
! fatinspect: --threads 0: give a whole number from 1 to *
! See `fatinspect list --help`.
[exit 2]
$ fatinspect kernels cu130_default.o --format csv --table image
! fatinspect: --table image: the tables here are kernels, images, findings
[exit 2]

# A failed run, or a slip of the hand, loses no file.
$ fatinspect list cu130_default.o -o cu130_default.o
! fatinspect: -o cu130_default.o would overwrite the input
! See `fatinspect list --help`.
[exit 2]
$ echo precious > old.json; fatinspect list nowhere --json -o old.json
! fatinspect: nowhere: *No such file or directory
! fatinspect: old.json is left as it was, because of the errors above
[exit 2]
$ cat old.json; ls -A | grep -c fatinspect- || true
precious
0
$ fatinspect list cu130_default.o > /dev/full
! fatinspect: cannot write to standard output: No space left on device
[exit 2]
