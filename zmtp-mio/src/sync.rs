//! The primitives of the modules that loom checks. Its tests compile those modules against a
//! version of this one that is made of loom's types.

pub(crate) use std::sync::{
    Condvar, Mutex, MutexGuard,
    atomic::{AtomicBool, AtomicU64, Ordering},
};
use std::{ops::Range, sync::PoisonError, time::Duration};

pub(crate) use crate::platform::Barrier;

/// Locks without regard to poison: one panic must not take every other socket with it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits for a notification or the timeout. It may also return for no reason.
pub(crate) fn wait<'a, T>(
    condvar: &Condvar,
    guard: MutexGuard<'a, T>,
    timeout: Option<Duration>,
) -> MutexGuard<'a, T> {
    match timeout {
        Some(timeout) => {
            condvar.wait_timeout(guard, timeout).unwrap_or_else(PoisonError::into_inner).0
        }
        None => condvar.wait(guard).unwrap_or_else(PoisonError::into_inner),
    }
}

/// Tells loom which bytes of a raw buffer are touched. Here it is nothing.
pub(crate) struct Accesses;

impl Accesses {
    pub(crate) fn new(_len: usize) -> Self {
        Self
    }

    #[inline(always)]
    pub(crate) fn read(&self, _: Range<usize>) {}

    #[inline(always)]
    pub(crate) fn write(&self, _: Range<usize>) {}
}
