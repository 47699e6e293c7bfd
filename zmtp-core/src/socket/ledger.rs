//! The one place where messages are counted.

use super::Stats;

/// A claim on some accepted copies of messages, which travels with their bytes.
///
/// Only the [`Ledger`] makes one, it cannot be cloned, and the way to be rid of one is to name its
/// [`Fate`]. If one were dropped all the same, the socket would never count as flushed.
#[derive(Debug, Default)]
#[must_use = "settle it with the ledger, or queue it"]
pub(super) struct Copies(usize);

impl Copies {
    #[inline]
    pub(super) fn count(&self) -> usize {
        self.0
    }

    #[inline]
    pub(super) fn split_off(&mut self, count: usize) -> Self {
        self.0 = self.0.checked_sub(count).expect("as many messages as were counted");
        Self(count)
    }

    #[inline]
    pub(super) fn take(&mut self) -> Self {
        self.split_off(self.0)
    }

    #[inline]
    pub(super) fn absorb(&mut self, other: Self) {
        self.0 += other.0;
    }
}

/// What became of outgoing copies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Written,
    Dropped,
    Unmatched,
    Conflated,
}

/// What became of incoming messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Receipt {
    Received,
    Discarded,
    Conflated,
}

#[derive(Default)]
pub(super) struct Ledger {
    stats: Stats,
    unsettled: u64,
}

impl Ledger {
    /// Takes on messages from a send call.
    pub(super) fn accept(&mut self, messages: usize) -> Copies {
        self.stats.sent += messages as u64;
        self.copy(messages)
    }

    /// Takes on accepted messages once more, for a further recipient.
    #[inline]
    pub(super) fn copy(&mut self, messages: usize) -> Copies {
        self.stats.copies += messages as u64;
        self.unsettled += messages as u64;
        Copies(messages)
    }

    /// Returns how many they were.
    #[inline]
    pub(super) fn settle(&mut self, copies: Copies, fate: Fate) -> u64 {
        let count = copies.0 as u64;
        self.unsettled -= count;
        *match fate {
            Fate::Written => &mut self.stats.written,
            Fate::Dropped => &mut self.stats.dropped,
            Fate::Unmatched => &mut self.stats.unmatched,
            Fate::Conflated => &mut self.stats.conflated,
        } += count;
        count
    }

    /// The copies that have no fate yet.
    #[inline]
    pub(super) fn unsettled(&self) -> u64 {
        self.unsettled
    }

    pub(super) fn leave_unconfirmed(&mut self, bytes: usize) {
        self.stats.unconfirmed_bytes = self.stats.unconfirmed_bytes.saturating_add(bytes);
    }

    pub(super) fn record(&mut self, messages: usize, receipt: Receipt) {
        *match receipt {
            Receipt::Received => &mut self.stats.received,
            Receipt::Discarded => &mut self.stats.discarded,
            Receipt::Conflated => &mut self.stats.conflated,
        } += messages as u64;
    }

    /// Takes back messages that were lent to the application, and that it did not look at.
    pub(super) fn unreceive(&mut self, messages: usize) {
        self.stats.received -= messages as u64;
    }

    /// The counts, but for those of what is in the queues now.
    pub(super) fn stats(&self) -> Stats {
        self.stats
    }
}
