/* The kernel maps a program 64 KiB at a time. Code that a plain fetch never runs is therefore kept
   together, by its mangled module names, so that it stays out of the fetch's resident memory. */
SECTIONS {
    .text.apart : {
        *(.text.*7smoltcp* .text.*3net5stack*)
        *(.text.*8commands5stage* .text.*5stock* .text.*10supervisor*)
        *(.text.*8commands5watch* .text.*4host4jobs* .text.*4host7journal*)
        *(.text.*8commands9firstboot*)
        *(.text.*8commands4init* .text.*7xz4rust* .text.*9zstd_zero*)
        *(.text.*8commands5check* .text.*8commands6verify*)
        *(.text.*nohw*)
    }
} INSERT BEFORE .text;
