//! A lock that keeps count of how long it is held. Workers are limited by the one that is held most.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};

#[derive(Default)]
pub(crate) struct Lock<T> {
    value: Mutex<T>,
    nanoseconds: AtomicU64,
}

pub(crate) struct Held<'a, T> {
    value: MutexGuard<'a, T>,
    since: Instant,
    nanoseconds: &'a AtomicU64,
}

impl<T> Lock<T> {
    pub(crate) fn new(value: T) -> Lock<T> {
        Lock { value: Mutex::new(value), nanoseconds: AtomicU64::new(0) }
    }

    pub(crate) fn lock(&self) -> Held<'_, T> {
        let value = self.value.lock();
        Held { value, since: Instant::now(), nanoseconds: &self.nanoseconds }
    }

    pub(crate) fn seconds_held(&self) -> f64 {
        self.nanoseconds.load(Relaxed) as f64 / 1e9
    }
}

impl<T> Deref for Held<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Held<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<T> Drop for Held<'_, T> {
    fn drop(&mut self) {
        self.nanoseconds.fetch_add(self.since.elapsed().as_nanos() as u64, Relaxed);
    }
}
