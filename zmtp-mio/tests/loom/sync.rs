use std::{ops::Range, time::Duration};

pub(crate) use loom::sync::{
    Condvar, Mutex, MutexGuard,
    atomic::{AtomicBool, AtomicU64, Ordering},
};
use loom::{cell::UnsafeCell, sync::atomic::fence};

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap()
}

pub(crate) fn wait<'a, T>(
    condvar: &Condvar,
    guard: MutexGuard<'a, T>,
    _: Option<Duration>,
) -> MutexGuard<'a, T> {
    condvar.wait(guard).unwrap()
}

/// membarrier(2) promises the order of two full fences.
#[derive(Clone, Copy)]
pub(crate) struct Barrier;

impl Barrier {
    pub(crate) fn light(self) {
        fence(Ordering::SeqCst);
    }

    pub(crate) fn heavy(self) -> bool {
        fence(Ordering::SeqCst);
        true
    }
}

/// A cell for each byte, so that loom reports any access that races with a write.
pub(crate) struct Accesses(Vec<UnsafeCell<()>>);

impl Accesses {
    pub(crate) fn new(len: usize) -> Self {
        Self((0..len).map(|_| UnsafeCell::new(())).collect())
    }

    pub(crate) fn read(&self, range: Range<usize>) {
        self.0[range].iter().for_each(|byte| byte.with(|_| ()));
    }

    pub(crate) fn write(&self, range: Range<usize>) {
        self.0[range].iter().for_each(|byte| byte.with_mut(|_| ()));
    }
}
