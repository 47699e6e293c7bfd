//! Tells lone messages from bursts and streams, by the time between a thread's send calls. It is
//! per thread because one that feeds many sockets in turn is as busy as one that feeds one.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

/// After a pause this long, a write of its own slows the sender by a small fraction at most.
const LONE_GAP: Duration = Duration::from_micros(20);

/// This many sends in a row, each this close to the last, make a stream. It is more than a paced
/// sender needs to catch up after a hiccup.
const STREAM_GAP: Duration = Duration::from_micros(4);
const STREAM_AFTER: u32 = 256;

thread_local! {
    static LAST_RETURN: Cell<Option<Instant>> = const { Cell::new(None) };
    static QUICK_SENDS: Cell<u32> = const { Cell::new(0) };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tempo {
    /// Write it now.
    Lone,
    /// Have another thread write it, with whatever joins it meanwhile.
    Burst,
    /// Let messages gather, and stop reading the clock.
    Stream,
}

pub(super) fn classify(now: Instant) -> Tempo {
    let gap = LAST_RETURN.replace(Some(now)).map_or(Duration::MAX, |last| now - last);
    // A slow send halves the count, so that a busy thread gets over being preempted.
    let quick_sends = match gap {
        _ if gap < STREAM_GAP => (QUICK_SENDS.get() + 1).min(STREAM_AFTER),
        _ => QUICK_SENDS.get() / 2,
    };
    QUICK_SENDS.set(quick_sends);
    match quick_sends {
        _ if gap >= LONE_GAP => Tempo::Lone,
        ..STREAM_AFTER => Tempo::Burst,
        _ => Tempo::Stream,
    }
}

/// Leaves our own system calls out of the next gap.
pub(super) fn returning() {
    LAST_RETURN.set(Some(Instant::now()));
}

/// A send that follows a wait is lone however soon it comes: someone is probably waiting for it.
pub(super) fn waited() {
    LAST_RETURN.set(None);
}
