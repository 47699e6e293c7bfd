use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use crate::Error;

pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    let spawned = thread::Builder::new().name(name.into()).spawn(work);
    spawned.map(drop).map_err(|error| Error::Socket(error.into()))
}

/// Locks even after a panic elsewhere, so that what is queued can still be flushed or counted.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
