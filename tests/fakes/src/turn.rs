//! Tells an allocator whose code is running, so that test equipment is not counted against the product.

use std::cell::Cell;

thread_local! {
    static IS_PRODUCT: Cell<bool> = const { Cell::new(false) };
}

pub fn is_product_running() -> bool {
    IS_PRODUCT.get() && !std::thread::panicking()
}

pub fn as_product<T>(work: impl FnOnce() -> T) -> T {
    with(true, work)
}

/// For equipment that the product calls.
pub fn as_equipment<T>(work: impl FnOnce() -> T) -> T {
    with(false, work)
}

fn with<T>(is_product: bool, work: impl FnOnce() -> T) -> T {
    let _restore = Restore(IS_PRODUCT.replace(is_product));
    work()
}

struct Restore(bool);

impl Drop for Restore {
    fn drop(&mut self) {
        IS_PRODUCT.set(self.0);
    }
}
