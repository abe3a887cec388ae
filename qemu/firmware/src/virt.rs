//! The board: its memory map, serial port, clocks and NIC.

use core::arch::asm;
use core::cell::RefCell;
use core::fmt::{self, Write};

use aarch64_rt::{ExceptionHandlers, InitialPagetable};
use ignfetch::firmware::Board;
use ignfetch::time::Instant;
use virtio_drivers::device::net::TxBuffer;

use crate::virtio::{self, Nic};

const SETTINGS_FLASH: *const u8 = 0x0400_0000 as _;
const UART_DATA: *mut u8 = 0x0900_0000 as _;
const RTC_SECONDS: *const u32 = 0x0901_0000 as _;

// Two blocks of 1 GiB at their own addresses: devices, and then RAM.
aarch64_rt::initial_pagetable!({
    const VALID_AND_ACCESSED: usize = 1 | 1 << 10;
    const CACHED_AND_SHARED: usize = 1 << 2 | 3 << 8;
    let mut blocks = [0; 512];
    blocks[0] = VALID_AND_ACCESSED;
    blocks[1] = VALID_AND_ACCESSED | CACHED_AND_SHARED | 1 << 30;
    InitialPagetable(blocks)
});

/// Every exception panics.
struct Exceptions;
impl ExceptionHandlers for Exceptions {}
aarch64_rt::exception_handlers!(Exceptions);

pub struct Virt(RefCell<Nic>);

impl Virt {
    pub fn new() -> Self {
        Self(RefCell::new(virtio::start()))
    }
}

impl Board for Virt {
    fn arch(&self) -> &'static str {
        "aarch64"
    }

    fn mac(&self) -> [u8; 6] {
        self.0.borrow().mac_address()
    }

    fn receive(&self, buffer: &mut [u8]) -> Option<usize> {
        let mut nic = self.0.borrow_mut();
        let frame = nic.receive().ok()?;
        let length = frame.packet_len();
        buffer[..length].copy_from_slice(frame.packet());
        nic.recycle_rx_buffer(frame).ok().map(|()| length)
    }

    fn transmit(&self, frame: &[u8]) {
        let _ = self.0.borrow_mut().send(TxBuffer::from(frame));
    }

    fn now(&self) -> Instant {
        let (ticks, hertz): (u64, u64);
        // SAFETY: reading the counter and its frequency changes nothing.
        unsafe { asm!("mrs {}, cntvct_el0", "mrs {}, cntfrq_el0", out(reg) ticks, out(reg) hertz) };
        Instant::from_millis(ticks / (hertz / 1000))
    }

    fn unix_time(&self) -> i64 {
        // SAFETY: this is the data register of the board's PL031.
        unsafe { RTC_SECONDS.read_volatile() }.into()
    }

    fn random(&self) -> u64 {
        let mut bytes = [0; 8];
        virtio::fill_randomly(&mut bytes).expect("the generator works");
        u64::from_ne_bytes(bytes)
    }

    fn print(&self, text: fmt::Arguments<'_>) {
        print(text);
    }
}

struct Uart;

impl Write for Uart {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            // SAFETY: this is the data register of the board's PL011, which in QEMU is never full.
            unsafe { UART_DATA.write_volatile(byte) };
        }
        Ok(())
    }
}

pub fn print(text: fmt::Arguments<'_>) {
    let _ = Uart.write_fmt(text);
}

/// The second flash holds the arguments and the pointer config, each ended by a NUL.
pub fn stored_settings() -> (&'static str, &'static [u8]) {
    // SAFETY: the flash is mapped, larger than this, and never written.
    let flash = unsafe { core::slice::from_raw_parts(SETTINGS_FLASH, 1 << 20) };
    let mut parts = flash.split(|byte| *byte == 0);
    let arguments = str::from_utf8(parts.next().unwrap_or_default());
    (
        arguments.expect("the arguments are text"),
        parts.next().unwrap_or_default(),
    )
}

pub fn power_off() -> ! {
    loop {
        let _ = smccc::psci::system_off::<smccc::Hvc>();
    }
}
