//! The standalone image: built by `initramfs/build`, booted by `qemu/boot` and judged by its serial
//! console. Each boot's log is kept in `target/artifacts/boot`.

/// Makes a module with one test for each architecture out of a function that takes an `Arch`.
macro_rules! on_each_architecture {
    ($($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            use crate::image::Arch;

            #[test]
            fn x86_64() {
                super::$scenario(Arch::X86_64);
            }

            #[test]
            fn aarch64() {
                super::$scenario(Arch::Aarch64);
            }

            #[test]
            fn s390x() {
                super::$scenario(Arch::S390x);
            }
        }
    )+};
}

mod builder;
mod consoles;
mod drivers;
mod ending;
mod firmware;
mod image;
mod matrix;
mod pointer;
mod rig;
mod verdict;
