//! Tells a slow peer from a frozen one, while a connection is blocked or closing.

use std::{mem, time::Duration};

use crate::{Time, Timestamp};

/// Signs of life from a peer stand in for progress for at most this many timeouts.
pub(super) const TIMEOUTS_ON_TRUST: u32 = 100;

/// Nothing reports an acknowledgement, so a wait for one looks this soon, and then half as often
/// each time.
const FIRST_LOOK: Duration = Duration::from_millis(1);

/// How often to look at a connection that is held up, given how long it may be.
pub(in crate::socket) fn check_interval(patience: Duration) -> Duration {
    (patience / 10).clamp(Duration::from_millis(10), Duration::from_secs(1))
}

/// What has happened on a connection, from the least telling to the most.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sign {
    #[default]
    None,
    /// Bytes of any kind came from the peer.
    Life,
    /// The peer says that its application is reading, or is still sending its last messages.
    Word,
    /// Our bytes left.
    Bytes,
}

#[derive(Default)]
pub(super) struct Progress {
    since_check: Sign,
    watch: Option<Watch>,
    is_check_due: bool,
}

/// When each kind of sign, or a more telling one, was last seen.
struct Watch {
    last_bytes: Time,
    last_word: Time,
    last_life: Time,
    last_check: Time,
    send_queue: usize,
    /// The time to the next check, while an acknowledgement is awaited.
    next_look: Option<Duration>,
}

impl Progress {
    #[inline]
    pub(super) fn note(&mut self, sign: Sign) {
        self.since_check = self.since_check.max(sign);
    }

    /// Starts the clock on making progress, unless it is running.
    pub(super) fn watch(&mut self, now: Time) {
        if self.watch.is_none() {
            self.restart(now);
        }
    }

    pub(super) fn restart(&mut self, now: Time) {
        self.watch = Some(Watch {
            last_bytes: now,
            last_word: now,
            last_life: now,
            last_check: now,
            send_queue: 0,
            next_look: None,
        });
        (self.since_check, self.is_check_due) = (Sign::None, true);
    }

    /// Stops the clock, unless an acknowledgement is awaited.
    pub(super) fn relax(&mut self) {
        self.watch.take_if(|watch| watch.next_look.is_none());
    }

    /// Checks now and then often, or goes back to the usual interval.
    pub(super) fn await_acknowledgement(&mut self, is_awaited: bool, now: Time) {
        if is_awaited {
            self.watch(now);
        }
        if let Some(watch) = self.watch.as_mut().filter(|it| it.next_look.is_some() != is_awaited) {
            watch.next_look = is_awaited.then_some(FIRST_LOOK);
            self.is_check_due |= is_awaited;
        }
    }

    /// Any input may have come with the acknowledgement that is awaited.
    pub(super) fn note_input(&mut self) {
        self.note(Sign::Life);
        self.is_check_due |= self.watch.as_ref().is_some_and(|watch| watch.next_look.is_some());
    }

    pub(super) fn check_now(&mut self) {
        self.is_check_due = true;
    }

    pub(super) fn is_check_due(&self) -> bool {
        self.is_check_due
    }

    pub(super) fn next_check(&self, patience: Duration) -> Option<Time> {
        let (watch, usual) = (self.watch.as_ref()?, check_interval(patience));
        watch.last_check.after(watch.next_look.map_or(usual, |soon| soon.min(usual)))
    }

    /// Takes the size of the kernel's send queue, and returns whether there has been progress.
    pub(super) fn check(&mut self, send_queue: usize, now: Time) -> bool {
        self.is_check_due = false;
        let Some(watch) = &mut self.watch else {
            return false;
        };
        let mut sign = mem::take(&mut self.since_check);
        if send_queue < mem::replace(&mut watch.send_queue, send_queue) {
            sign = Sign::Bytes;
        }
        if let Some(look) =
            watch.next_look.as_mut().filter(|it| now.since(watch.last_check) >= **it)
        {
            *look = look.saturating_mul(2);
        }
        watch.last_check = now;
        let clocks = [
            (Sign::Life, &mut watch.last_life),
            (Sign::Word, &mut watch.last_word),
            (Sign::Bytes, &mut watch.last_bytes),
        ];
        clocks.into_iter().filter(|(least, _)| sign >= *least).for_each(|(_, last)| *last = now);
        sign >= Sign::Word
    }

    /// Whether the checks so far have seen no progress for `limit`.
    pub(super) fn has_stalled(&self, limit: Duration) -> bool {
        self.since_check < Sign::Bytes
            && self.watch.as_ref().is_some_and(|watch| {
                watch.last_check.since(watch.last_word) >= limit
                    || watch.last_check.since(watch.last_bytes) / TIMEOUTS_ON_TRUST >= limit
            })
    }

    /// Whether the checks so far have seen no sign of the peer for `limit`.
    pub(super) fn has_been_silent(&self, limit: Duration) -> bool {
        self.watch.as_ref().is_some_and(|watch| watch.last_check.since(watch.last_life) >= limit)
    }
}
