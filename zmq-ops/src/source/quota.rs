//! When a source ends by itself. Sources that run together share one count and one timeout.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::Stop;

#[derive(Debug, Default)]
pub(super) struct Quota {
    events_left: Option<AtomicU64>,
    timeout: Option<Duration>,
    messages: AtomicU64,
    pub(super) ended: Stop,
    /// The timeout, once it has ended the sources.
    pub(super) timed_out: OnceLock<Duration>,
}

/// When a source ran out of messages, and how many all the sources had seen by then.
pub(super) type Lull = Option<(Instant, u64)>;

impl Quota {
    pub(super) fn new(count: Option<u64>, timeout: Option<Duration>) -> Self {
        let ended = Stop::new();
        if count == Some(0) {
            ended.stop();
        }
        Self { events_left: count.map(AtomicU64::new), timeout, ended, ..Self::default() }
    }

    /// Notes a message, and returns how many of its events may be given out.
    #[inline]
    pub(super) fn grant(&self, events: usize) -> usize {
        if self.timeout.is_some() {
            self.messages.fetch_add(1, Relaxed);
        }
        let Some(left) = &self.events_left else {
            return events;
        };
        let take = |left: u64| Some(left.saturating_sub(events as u64));
        let (Ok(before) | Err(before)) = left.fetch_update(Relaxed, Relaxed, take);
        if before <= events as u64 {
            self.ended.stop();
        }
        before.min(events as u64) as usize
    }

    /// How much longer to wait for a message. When the time is up it ends the sources.
    pub(super) fn patience(&self, lull: &mut Lull) -> Duration {
        let Some(timeout) = self.timeout else {
            return Duration::MAX;
        };
        let messages = self.messages.load(Relaxed);
        lull.take_if(|(_, seen)| *seen != messages);
        let left = timeout
            .saturating_sub(lull.get_or_insert_with(|| (Instant::now(), messages)).0.elapsed());
        if left.is_zero() {
            _ = self.timed_out.set(timeout);
            self.ended.stop();
        }
        left
    }

    /// How many events are still wanted, if there is a count.
    pub(super) fn missing(&self) -> u64 {
        self.events_left.as_ref().map_or(0, |left| left.load(Relaxed))
    }
}
