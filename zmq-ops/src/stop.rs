use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak, mpsc};

use parking_lot::Mutex;
use zmtp_mio::{Socket, kind::Kind};

/// Ends sources and sinks from another thread. Clones stop together, and there is no way back.
///
/// A source first gives out what has already arrived. A sink first passes on what it has taken, to
/// peers that are reading, and counts the rest as dropped.
#[derive(Debug, Clone, Default)]
pub struct Stop(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    stopped: AtomicBool,
    watches: Mutex<Vec<Weak<Watch>>>,
}

impl Stop {
    /// A handle that has not been stopped.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stops everything that was given this handle, and returns at once.
    pub fn stop(&self) {
        self.0.stopped.store(true, Ordering::Release);
        let mut watches = self.0.watches.lock();
        watches.drain(..).filter_map(|weak| weak.upgrade()).for_each(|watch| watch.0());
    }

    /// Whether [`stop`](Self::stop) has been called.
    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.0.stopped.load(Ordering::Acquire)
    }

    /// Blocks until [`stop`](Self::stop) has been called.
    pub fn wait(&self) {
        let (wake, woken) = mpsc::channel();
        let _watch = self.watch(move || _ = wake.send(()));
        _ = woken.recv();
    }

    /// Calls `wake` at the stop, or now if that is past, unless the result has been dropped.
    pub(crate) fn watch(&self, wake: impl Fn() + Send + Sync + 'static) -> Arc<Watch> {
        let (watch, mut watches) = (Arc::new(Watch(Box::new(wake))), self.0.watches.lock());
        watches.retain(|weak| weak.strong_count() > 0);
        if self.is_stopped() {
            watch.0()
        } else {
            watches.push(Arc::downgrade(&watch))
        }
        watch
    }

    /// Ends the wait of `socket` in the same way.
    pub(crate) fn interrupt<T: Kind>(&self, socket: &Socket<T>) -> Arc<Watch> {
        let interrupter = socket.interrupter();
        self.watch(move || interrupter.interrupt())
    }
}

#[derive(derive_more::Debug)]
pub(crate) struct Watch(#[debug(skip)] Box<dyn Fn() + Send + Sync>);
