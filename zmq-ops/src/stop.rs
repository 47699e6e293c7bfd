use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Ends sources and sinks from another thread. Clones stop together, and there is no way back.
///
/// A source first gives out what has already arrived. A sink first passes on what it has taken, to
/// peers that are reading, and counts the rest as dropped.
#[derive(Clone, Default)]
pub struct Stop(Arc<Shared>);

#[derive(Default)]
struct Shared {
    stopped: AtomicBool,
    wakers: Mutex<Wakers>,
}

#[derive(Default)]
struct Wakers {
    next_key: u64,
    by_key: HashMap<u64, Box<dyn FnOnce() + Send>>,
}

impl Stop {
    /// A handle that has not been stopped.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stops everything that was given this handle, and returns at once.
    pub fn stop(&self) {
        let mut wakers = lock(&self.0.wakers);
        self.0.stopped.store(true, Ordering::Release);
        wakers.by_key.drain().for_each(|(_, wake)| wake());
    }

    /// Whether [`stop`](Self::stop) has been called.
    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.0.stopped.load(Ordering::Acquire)
    }

    /// Calls `wake` at the stop, or now if that is past, but never once the result is dropped.
    pub(crate) fn watch(&self, wake: impl FnOnce() + Send + 'static) -> Watch {
        let mut wakers = lock(&self.0.wakers);
        let key = wakers.next_key;
        wakers.next_key += 1;
        if self.is_stopped() {
            wake();
        } else {
            wakers.by_key.insert(key, Box::new(wake));
        }
        Watch { stop: self.clone(), key }
    }
}

impl fmt::Debug for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stop").field("stopped", &self.is_stopped()).finish()
    }
}

#[derive(Debug)]
pub(crate) struct Watch {
    stop: Stop,
    key: u64,
}

impl Drop for Watch {
    fn drop(&mut self) {
        lock(&self.stop.0.wakers).by_key.remove(&self.key);
    }
}

/// Locks even after a panic elsewhere, so that what is queued can still be flushed or counted.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
