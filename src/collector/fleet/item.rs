//! One item of a shared list. A view of the fleet takes one for each machine, and a count of
//! references in each item would cost it a cache miss each time.

use std::ops::Deref;
use std::sync::Arc;

pub type SharedList<T> = Arc<Vec<T>>;

pub struct Item<T> {
    list: SharedList<T>,
    index: usize,
}

impl<T> Item<T> {
    pub fn new(list: &SharedList<T>, index: usize) -> Self {
        Self {
            list: list.clone(),
            index,
        }
    }
}

impl<T> Deref for Item<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.list[self.index]
    }
}
