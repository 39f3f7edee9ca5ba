# Wrong use is refused in cuobjdump's words, with its exit codes.
$ cp "$DATA"/corpus/{cu130_default.o,cu129_sm70.cubin,host_only.o} .
$ fatinspect cuobjdump -bogus cu130_default.o
! cuobjdump fatal   : Unknown option 'bogus'
[exit 1]
$ fatinspect cuobjdump -sass -arch
! cuobjdump fatal   : argument expected after '-arch'
[exit 1]
$ fatinspect cuobjdump -sass -arch=volta cu130_default.o
! cuobjdump fatal   : Value 'volta' is not defined for option 'gpu-architecture'
[exit 1]
$ fatinspect cuobjdump -arch sm_99 cu130_default.o
! cuobjdump fatal   : Value 'sm_99' is not defined for option 'gpu-architecture'
[exit 1]
$ fatinspect cuobjdump -sass absent.o
! cuobjdump fatal   : Could not open input file '/*/absent.o'
[exit 1]
$ fatinspect cuobjdump host_only.o
! cuobjdump info    : File '/*/host_only.o' does not contain device code
[exit 255]
$ fatinspect cuobjdump -h | grep -e -sass
  -sass, --dump-sass * print the machine code
$ fatinspect cuobjdump --version | grep -o 'release .*'
release 13.2

# Scripts try every file of a folder, linker scripts and broken files too.
$ echo 'INPUT(libops.so.1 -lm)' > libops.so
$ fatinspect cuobjdump -lelf libops.so
! cuobjdump info    : File '/*/libops.so' does not contain device code
[exit 255]
$ echo short > short
$ fatinspect cuobjdump -lelf short
! cuobjdump fatal   : Invalid fatbin header in '/*/short'
[exit 1]
$ head -c 300 cu130_default.o > cut.o
$ fatinspect cuobjdump -lelf cut.o
! cuobjdump warning : /*/cut.o: *cut short*
! cuobjdump info    : File '/*/cut.o' does not contain device code
[exit 255]

# Code that is older than the decoder is named.
$ fatinspect cuobjdump -sass cu129_sm70.cubin

	code for sm_70
! cuobjdump fatal   : *sm_70 code cannot be decoded: the decoder reads sm_75 to sm_121; use the nvdisasm*
[exit 1]

# Damage is reported, and what is sound is still printed.
$ head -c -100 "$DATA"/corpus/cu130_none.fatbin > cut.fatbin
$ fatinspect cuobjdump -lelf cut.fatbin
ELF file    1: cut.1.sm_*.cubin
*
! cuobjdump fatal   : *cut.fatbin: *cut short*
[exit 1]

# -elf gives the tables and the attributes, here as cuobjdump printed them.
$ fatinspect cuobjdump -elf "$DATA"/corpus/cu130_sm90a.cubin | grep -e ELF: -e 'PROGBITS.*text.scale' -e 'count: 8'
64-bit ELF: type=ET_EXEC, ABI=8, sm=90a, toolkit=13.0, flags=0x6005a04
    f    a80    200  0 80                     PROGBITS        6    3        c .text.scale
	Value:	function: scale(0xc)	register count: 8
