use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// What a source or a sink did, as its `close` reports it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// Events that a source gave out, kept errors included, or that a sink took.
    pub events: u64,
    /// Records that a sink refused, or payloads that did not parse.
    pub rejected: u64,
    /// Messages that a sink did not get to a peer that wanted them.
    pub dropped: u64,
    /// Bytes that a sink had written and a peer had not taken at the end. They may not arrive.
    pub unconfirmed_bytes: u64,
    /// Messages that matched no subscription or channel.
    pub unmatched: u64,
    /// Messages that had reached a source, and were not given out in full when it closed.
    pub unread: u64,
}

impl Totals {
    /// The totals of a plain socket, from what its `close` returned. Each message that it sent
    /// counts as an event.
    pub fn of_closed(closed: zmtp_mio::Result<zmtp_mio::Stats>) -> zmtp_mio::Result<Self> {
        let (stats, unconfirmed_bytes) = match closed {
            Err(zmtp_mio::Error::Unsent { stats, unconfirmed_bytes, .. }) => {
                (stats, unconfirmed_bytes as u64)
            }
            other => (other?, 0),
        };
        Ok(Self {
            events: stats.sent,
            rejected: 0,
            dropped: stats.dropped,
            unconfirmed_bytes,
            unmatched: stats.unmatched,
            unread: stats.discarded,
        })
    }

    /// Whether nothing was rejected, dropped or left in doubt.
    pub fn is_clean(&self) -> bool {
        self.rejected == 0 && self.dropped == 0 && self.unconfirmed_bytes == 0
    }
}

impl std::ops::AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.events += other.events;
        self.rejected += other.rejected;
        self.dropped += other.dropped;
        self.unconfirmed_bytes += other.unconfirmed_bytes;
        self.unmatched += other.unmatched;
        self.unread += other.unread;
    }
}

/// The counts of a running source or sink, for another thread to read.
#[derive(Debug, Clone, Default)]
pub struct Progress(Arc<[AtomicU64; 2]>);

impl Progress {
    /// [`Totals::events`] so far.
    pub fn events(&self) -> u64 {
        self.0[0].load(Relaxed)
    }

    /// [`Totals::rejected`] so far.
    pub fn rejected(&self) -> u64 {
        self.0[1].load(Relaxed)
    }

    /// There is one writer at a time, so it needs no atomic addition.
    #[inline]
    pub(crate) fn add(&self, events: u64, rejected: u64) {
        self.0[0].store(self.events() + events, Relaxed);
        self.0[1].store(self.rejected() + rejected, Relaxed);
    }

    pub(crate) fn totals(&self) -> Totals {
        Totals { events: self.events(), rejected: self.rejected(), ..Totals::default() }
    }
}
