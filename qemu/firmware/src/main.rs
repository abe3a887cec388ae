//! ignfetch with no operating system, on QEMU's aarch64 `virt` machine. To port it, replace `virt`.

#![no_std]
#![no_main]

extern crate alloc;

mod virt;
mod virtio;

use core::panic::PanicInfo;

use ignfetch::firmware::{self, Board, Memory};
use spinning_top::RawSpinlock;
use static_cell::ConstStaticCell;
use talc::TalcLock;
use talc::source::Claim;

/// For TLS, the NIC's buffers and the config, which is there twice while it is put together.
const HEAP_SIZE: usize = 2 << 20;
const SINKS: usize = 1;
/// The state of the fetch is on the stack, and takes half of this.
const STACK_PAGES: usize = 128;

static MEMORY: ConstStaticCell<Memory<SINKS>> = ConstStaticCell::new(Memory::new());
static mut HEAP: [u8; HEAP_SIZE] = [0; HEAP_SIZE];

#[global_allocator]
// SAFETY: nothing else refers to `HEAP`.
static ALLOCATOR: TalcLock<RawSpinlock, Claim> =
    TalcLock::new(unsafe { Claim::array(&raw mut HEAP) });

getrandom::register_custom_getrandom!(virtio::fill_randomly);

aarch64_rt::entry!(main, STACK_PAGES);
fn main(_: u64, _: u64, _: u64, _: u64) -> ! {
    let board = virt::Virt::new();
    let (arguments, pointer) = virt::stored_settings();
    if let Some(config) = firmware::fetch(&board, arguments, pointer, MEMORY.take()) {
        // A real firmware would act on the config here.
        board.print(format_args!(
            "firmware: the config has {} bytes\n",
            config.len()
        ));
    }
    virt::power_off()
}

#[panic_handler]
fn panic(info: &PanicInfo<'_>) -> ! {
    virt::print(format_args!("firmware: {info}\n"));
    virt::power_off()
}
