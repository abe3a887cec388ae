/* The kernel maps a program 64 KiB at a time. Code that a plain fetch never runs is therefore kept
   together, by its mangled module names, so that it stays out of the fetch's resident memory.
   It follows .fini, which every run touches. */
SECTIONS {
    .text.apart : {
        /* First, so that it adjoins the rest of a fetch through smoltcp. */
        *(.text.*7smoltcp* .text.*3net5stack*)
        *(.text.*8commands5stage* .text.*5stock* .text.*10supervisor*)
        *(.text.*8commands5watch* .text.*4host4jobs* .text.*4host7journal*)
        *(.text.*8commands9firstboot*)
        *(.text.*8commands4init* .text.*7xz4rust* .text.*9zstd_zero*)
        *(.text.*8commands5check* .text.*8commands6verify*)
        /* Starting other programs, and what only a boot's units share. */
        *(.text.*3sys7process* .text.*7process7Command* .text.*5btree*8OsString* .text.*4host4tool*)
        *(.text.*8ignition8handover* .text.*3sys5notes* .text.*7session4boot*)
        /* Failures. */
        *(.text.*7Failure6advice* .text.*3net9diagnosis* .text.*7examine* .text.*6redact*)
        *(.text.*9backtrace* .text.*9panicking*)
        /* What the MCS has no need of. */
        *(.text.*5codec4gzip* .text.*11miniz_oxide* .text.*4http5proxy* .text.*4znet*)
        *(.text.*6client5tls12* .text.*6crypto5tls12* .text.*4ring5tls12* .text.*ServerKeyExchange* .text.*6client3ech*)
        *(.text.*Expect*Compressed* .text.*ExpectCertificateRequest* .text.*12subject_name*)
        *(.text.*4p256*5Ecdsa* .text.*4p25610arithmetic* .text.*4p2565point* .text.*10primeorder*)
        *(.text.*13crypto_bigint* .text.*5ecdsa* .text.*14elliptic_curve*)
        *(.text.*7suite_b* .text.*[pz]384* .text.*7ed25519* .text.*sc_reduce* .text.*vartime*)
        /* Cryptography for processors without instructions for it. */
        *(.text.*nohw* .text.*8fallback*)
    }
} INSERT AFTER .fini;
