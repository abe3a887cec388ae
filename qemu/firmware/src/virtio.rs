//! The NIC and the random generator, through `virtio-drivers`.

use alloc::alloc::{Layout, alloc_zeroed, dealloc};
use core::ptr::NonNull;

use spinning_top::Spinlock;
use virtio_drivers::device::net::VirtIONet;
use virtio_drivers::device::rng::VirtIORng;
use virtio_drivers::transport::mmio::MmioTransport;
use virtio_drivers::transport::{DeviceType, Transport};
use virtio_drivers::{BufferDirection, Hal, PAGE_SIZE, PhysAddr};

const FIRST_SLOT: usize = 0x0a00_0000;
const SLOT_SIZE: usize = 0x200;
const SLOTS: usize = 32;
/// Room for a TCP window's worth of frames.
const FRAMES: usize = 64;
const FRAME_SIZE: usize = 1536;

pub type Nic = VirtIONet<Dma, MmioTransport<'static>, FRAMES>;

static GENERATOR: Spinlock<Option<VirtIORng<Dma, MmioTransport<'static>>>> = Spinlock::new(None);

/// Call it once.
pub fn start() -> Nic {
    let mut nic = None;
    for slot in 0..SLOTS {
        let header =
            NonNull::new((FIRST_SLOT + slot * SLOT_SIZE) as *mut _).expect("it is not null");
        // SAFETY: the board has a virtio-mmio slot here, and nothing else uses it.
        let Ok(transport) = (unsafe { MmioTransport::new(header, SLOT_SIZE) }) else {
            continue;
        };
        match transport.device_type() {
            DeviceType::Network => nic = Nic::new(transport, FRAME_SIZE).ok(),
            DeviceType::EntropySource => *GENERATOR.lock() = VirtIORng::new(transport).ok(),
            _ => {}
        }
    }
    nic.expect("the board needs a virtio-net-device")
}

pub fn fill_randomly(mut bytes: &mut [u8]) -> Result<(), getrandom::Error> {
    let mut generator = GENERATOR.lock();
    let generator = generator
        .as_mut()
        .expect("the board needs a virtio-rng-device");
    while !bytes.is_empty() {
        let length = (generator.request_entropy(bytes)).or(Err(getrandom::Error::UNEXPECTED))?;
        bytes = &mut bytes[length..];
    }
    Ok(())
}

/// Devices see all memory at the addresses that the program has.
pub struct Dma;

fn pages(count: usize) -> Layout {
    Layout::from_size_align(count * PAGE_SIZE, PAGE_SIZE).expect("a queue is small")
}

// SAFETY: the pages are fresh, zeroed and aligned, and every address is physical.
unsafe impl Hal for Dma {
    fn dma_alloc(count: usize, _: BufferDirection) -> (PhysAddr, NonNull<u8>) {
        // SAFETY: a queue has at least one page.
        let start = NonNull::new(unsafe { alloc_zeroed(pages(count)) }).expect("the heap has room");
        (start.as_ptr() as PhysAddr, start)
    }

    unsafe fn dma_dealloc(_: PhysAddr, start: NonNull<u8>, count: usize) -> i32 {
        // SAFETY: `dma_alloc` gave these pages.
        unsafe { dealloc(start.as_ptr(), pages(count)) };
        0
    }

    unsafe fn mmio_phys_to_virt(address: PhysAddr, _: usize) -> NonNull<u8> {
        NonNull::new(address as *mut u8).expect("it is not null")
    }

    unsafe fn share(buffer: NonNull<[u8]>, _: BufferDirection) -> PhysAddr {
        buffer.as_ptr().cast::<u8>() as PhysAddr
    }

    unsafe fn unshare(_: PhysAddr, _: NonNull<[u8]>, _: BufferDirection) {}
}
