use crate::sync::{AtomicBool, Barrier, Ordering};

/// Says whether a sender may leave a message in the stage and trust the next tick to send it.
///
/// The sender publishes its message and then calls [`is_still_open`](Self::is_still_open). The
/// ticker calls [`shut`](Self::shut) and then drains the stage. Each stores, passes its half of the
/// barrier and loads what the other stored, so at least one sees the other: the drain finds the
/// message, or the sender finds the gate shut and sends the message itself.
pub(crate) struct Gate {
    open: AtomicBool,
    barrier: Barrier,
}

impl Gate {
    pub(crate) fn new(barrier: Barrier) -> Self {
        Self { open: AtomicBool::new(false), barrier }
    }

    /// Called by the sender, under the lock that `shut` is called under.
    pub(crate) fn open(&self) {
        self.open.store(true, Ordering::Relaxed);
    }

    #[inline(always)]
    pub(crate) fn is_still_open(&self) -> bool {
        self.barrier.light();
        self.open.load(Ordering::Relaxed)
    }

    /// Returns false if the barrier failed, so that a drain may still miss a message.
    #[must_use]
    pub(crate) fn shut(&self) -> bool {
        self.open.store(false, Ordering::Relaxed);
        self.barrier.heavy()
    }
}
