//! Tells lone messages from bursts and streams, by the time between send calls.

use std::time::{Duration, Instant};

/// After a pause this long, a write of its own slows the sender by a small fraction at most.
const LONE_GAP: Duration = Duration::from_micros(20);

/// This many sends in a row, each this close to the last, make a stream.
const STREAM_GAP: Duration = Duration::from_micros(4);
const STREAM_AFTER: u32 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tempo {
    /// Write it now.
    Lone,
    /// Have another thread write it, with whatever joins it meanwhile.
    Burst,
    /// Let messages gather, and stop reading the clock.
    Stream,
}

#[derive(Default)]
pub(super) struct Pace {
    last_return: Option<Instant>,
    quick_sends: u32,
    /// The count of this thread's waits at the last send.
    waits: u64,
}

impl Pace {
    /// A send that follows a wait is lone however soon it comes: someone is probably waiting for it.
    pub(super) fn classify(&mut self, now: Instant, waits: u64) -> Tempo {
        let has_waited = std::mem::replace(&mut self.waits, waits) != waits;
        let gap = self
            .last_return
            .replace(now)
            .map_or(Duration::MAX, |last| now - last);
        self.quick_sends = if gap < STREAM_GAP && !has_waited {
            self.quick_sends.saturating_add(1)
        } else {
            0
        };
        if has_waited || gap >= LONE_GAP {
            Tempo::Lone
        } else if self.quick_sends < STREAM_AFTER {
            Tempo::Burst
        } else {
            Tempo::Stream
        }
    }

    /// Leaves our own system calls out of the next gap.
    pub(super) fn returning(&mut self) {
        self.last_return = Some(Instant::now());
    }
}
