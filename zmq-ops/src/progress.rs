use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// What a source or a sink did, as its `close` reports it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, derive_more::Add, derive_more::Sum)]
#[non_exhaustive]
pub struct Totals {
    /// Events that a source gave out, kept errors included, or that a sink took and did not reject.
    pub events: u64,
    /// Messages that a sink or a proxy wrote to every peer that wanted them. One that was dropped
    /// for several peers is taken off once for each, so with drops this is a lower bound.
    pub sent: u64,
    /// Records that a sink refused, or payloads that did not parse.
    pub rejected: u64,
    /// Messages that a sink did not get to a peer that wanted them, once for each such peer.
    pub dropped: u64,
    /// At least this many bytes were written that a peer was not seen to take, and may not arrive.
    /// It is 1 where the amount is unknown, as for a peer that never closed its side.
    pub unconfirmed_bytes: u64,
    /// Messages that matched no subscription or channel.
    pub unmatched: u64,
    /// Messages that had reached a source, and were not given out in full when it closed.
    pub unread: u64,
}

impl Totals {
    /// The totals of a plain socket, from what its `close` returned.
    pub(crate) fn of_closed(closed: zmtp_mio::Result<zmtp_mio::Stats>) -> zmtp_mio::Result<Self> {
        let stats = match closed {
            Err(zmtp_mio::Error::Unsent { stats, .. }) => stats,
            other => other?,
        };
        Ok(Self {
            sent: stats.sent.saturating_sub(stats.unmatched + stats.dropped),
            dropped: stats.dropped,
            unconfirmed_bytes: stats.unconfirmed_bytes as u64,
            unmatched: stats.unmatched,
            unread: stats.discarded,
            ..Self::default()
        })
    }

    /// Whether nothing was rejected, dropped or left in doubt.
    pub fn is_clean(&self) -> bool {
        self.rejected == 0 && self.dropped == 0 && self.unconfirmed_bytes == 0
    }
}

/// The counts of a running source or sink, for another thread to read.
#[derive(Debug, Clone, Default)]
pub struct Progress(Arc<[AtomicU64; 2]>);

impl Progress {
    /// [`Totals::events`] and [`Totals::rejected`] so far. The other counts come only at the close.
    #[inline]
    pub fn totals(&self) -> Totals {
        let [events, rejected] = self.0.each_ref().map(|count| count.load(Relaxed));
        Totals { events, rejected, ..Totals::default() }
    }

    /// There is one writer at a time, so it needs no atomic addition.
    #[inline]
    pub(crate) fn add(&self, events: u64, rejected: u64) {
        self.0[0].store(self.0[0].load(Relaxed) + events, Relaxed);
        self.0[1].store(self.0[1].load(Relaxed) + rejected, Relaxed);
    }

    /// Counts as rejected what was counted as events.
    pub(crate) fn take_back(&self, events: u64) {
        self.0[0].fetch_sub(events, Relaxed);
        self.add(0, events);
    }
}
