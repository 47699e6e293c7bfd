//! Decides who writes a message, by the time between send calls.
//!
//! Pauses are measured for each thread, because one that feeds many sockets in turn is as busy as
//! one that feeds one.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

/// A write this often slows the sender by a quarter at most.
const WRITE_EVERY: Duration = Duration::from_micros(25);

/// This many such writes in a row, with sends between them, make a steady flow.
const STEADY_AFTER: u32 = 32;

/// This many sends in a row, each this close to the last, make a stream. It is more than a paced
/// sender needs to catch up after a hiccup.
const STREAM_GAP: Duration = Duration::from_micros(4);
const STREAM_AFTER: usize = 256;

/// A message counts as one more send for each this many bytes, and each this many recipients.
const BYTES_PER_SEND: usize = 2048;
const RECIPIENTS_PER_SEND: usize = 4;

thread_local! {
    static LAST_RETURN: Cell<Option<Instant>> = const { Cell::new(None) };
    static QUICK_SENDS: Cell<usize> = const { Cell::new(0) };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tempo {
    /// Write it now, with any that are waiting.
    Due,
    /// Have another thread write it, with whatever joins it meanwhile.
    Burst,
    /// Leave it for a later send, which is cheaper than waking another thread.
    Steady,
    /// Let messages gather, and stop reading the clock.
    Stream,
}

/// One sender's recent writes.
#[derive(Default)]
pub(crate) struct Pace {
    last_write: Option<Instant>,
    writes_in_flow: u32,
}

impl Pace {
    /// The more `recipients` a message has, the sooner batching pays.
    pub(crate) fn classify(&mut self, size: usize, recipients: usize, now: Instant) -> Tempo {
        let since = |last: Option<Instant>| last.map_or(Duration::MAX, |last| now - last);
        let (pause, unwritten_for) =
            (since(LAST_RETURN.replace(Some(now))), since(self.last_write));
        // A slow send halves the count, so that a busy thread gets over being preempted.
        let quick_sends = match pause < STREAM_GAP * recipients as u32 {
            true => {
                (QUICK_SENDS.get() + 1 + size / BYTES_PER_SEND + recipients / RECIPIENTS_PER_SEND)
                    .min(STREAM_AFTER)
            }
            false => QUICK_SENDS.get() / 2,
        };
        QUICK_SENDS.set(quick_sends);

        if quick_sends == STREAM_AFTER {
            Tempo::Stream
        } else if pause >= WRITE_EVERY || unwritten_for >= 4 * WRITE_EVERY {
            self.writes_in_flow = 0;
            Tempo::Due
        } else if unwritten_for >= WRITE_EVERY {
            self.writes_in_flow = self.writes_in_flow.saturating_add(1);
            Tempo::Due
        } else if self.writes_in_flow >= STEADY_AFTER {
            Tempo::Steady
        } else {
            Tempo::Burst
        }
    }

    /// Ends a send that wrote.
    pub(crate) fn wrote(&mut self, now: Instant) {
        self.last_write = Some(now);
        returning(now);
    }
}

/// Leaves our own system calls and copies out of the next pause.
pub(crate) fn returning(now: Instant) {
    LAST_RETURN.set(Some(now));
}

/// A send that follows a wait is due however soon it comes: someone is probably waiting for it.
pub(crate) fn waited() {
    LAST_RETURN.set(None);
}
