//! Room for the messages of full peers, so that the other peers need not wait for them.

use std::{
    collections::{BTreeMap, VecDeque},
    mem,
    sync::Arc,
};

use bytes::Bytes;

use super::{Contents, GATHER_TO, Run, Segment};
use crate::socket::{
    PeerId,
    ledger::{Copies, Ledger},
};

/// The size of the reserve, in queue limits.
const QUEUE_LIMITS: usize = 16;

/// Roughly what a peer's claim on some bytes takes, which matters when they are few.
const ENTRY_COST: usize = 64;

/// Each peer's *share* comes after what is in its outbox. Bytes that several share count once.
pub(in crate::socket) struct Reserve {
    limit: usize,
    used: usize,
    shares: BTreeMap<PeerId, Share>,
    /// Short runs for the same peers, copied side by side. They come after those peers' entries.
    gathered: Vec<u8>,
    gathered_for: Vec<PeerId>,
}

#[derive(Default)]
struct Share {
    entries: VecDeque<(Arc<Bytes>, Copies)>,
    /// The peer's copies of what is being gathered.
    gathered: Copies,
    bytes: usize,
}

impl Reserve {
    pub(in crate::socket) fn new(queue_limit: usize) -> Self {
        let (shares, gathered, gathered_for) = Default::default();
        let limit = queue_limit.saturating_mul(QUEUE_LIMITS);
        Self { limit, used: 0, shares, gathered, gathered_for }
    }

    /// Under its limit, it takes one more run of any size.
    pub(in crate::socket) fn has_room(&self) -> bool {
        self.used < self.limit
    }

    pub(in crate::socket) fn has_share(&self, peer: PeerId) -> bool {
        self.shares.contains_key(&peer)
    }

    /// The peers that have a share, each with its bytes.
    pub(in crate::socket) fn holders(&self) -> impl Iterator<Item = (PeerId, usize)> {
        self.shares.iter().map(|(&peer, share)| (peer, share.bytes))
    }

    pub(in crate::socket) fn contents(&self) -> Contents {
        let mut contents = Contents::default();
        for share in self.shares.values() {
            let entered: usize = share.entries.iter().map(|(_, copies)| copies.count()).sum();
            contents += Contents { copies: entered + share.gathered.count(), bytes: share.bytes };
        }
        contents
    }

    /// Adds `run` to the share of each of `peers`, of which there is at least one.
    pub(in crate::socket) fn push(&mut self, peers: &[PeerId], run: Run<'_>, ledger: &mut Ledger) {
        let (bytes, count, shared) = (run.bytes(), run.count(), run.shared());
        if shared.is_some() || self.gathered_for != peers {
            self.end_gathering();
            peers.clone_into(&mut self.gathered_for);
        }
        let mut original = Some(run.into_copies());
        for &peer in peers {
            let share = self.shares.entry(peer).or_default();
            share.gathered.absorb(original.take().unwrap_or_else(|| ledger.copy(count)));
            share.bytes += bytes.len();
        }
        self.used += bytes.len();
        match shared {
            Some(bytes) => self.enter(bytes),
            None => self.gathered.extend_from_slice(bytes),
        }
        if self.gathered.len() >= GATHER_TO {
            self.end_gathering();
        }
    }

    /// Takes the oldest messages of a peer's share.
    pub(in crate::socket) fn pop(&mut self, peer: PeerId) -> Option<Segment> {
        if self.shares.get(&peer)?.entries.is_empty() {
            self.end_gathering();
        }
        let share = self.shares.get_mut(&peer)?;
        let (bytes, copies) = share.entries.pop_front()?;
        share.bytes -= bytes.len();
        if share.bytes == 0 {
            self.shares.remove(&peer);
        }
        let is_last_claim = Arc::strong_count(&bytes) == 1;
        self.used -= ENTRY_COST + if is_last_claim { bytes.len() } else { 0 };
        Some(Segment::new(Arc::unwrap_or_clone(bytes), copies))
    }

    /// Removes a peer's whole share.
    pub(in crate::socket) fn take_share(&mut self, peer: PeerId) -> Copies {
        let mut copies = Copies::default();
        while let Some(segment) = self.pop(peer) {
            copies.absorb(segment.into_copies());
        }
        copies
    }

    fn end_gathering(&mut self) {
        if !self.gathered.is_empty() {
            let bytes = mem::take(&mut self.gathered).into_boxed_slice();
            self.enter(bytes.into());
        }
    }

    fn enter(&mut self, bytes: Bytes) {
        let bytes = Arc::new(bytes);
        for peer in self.gathered_for.drain(..) {
            let share = self.shares.get_mut(&peer).expect("it has a share in these bytes");
            share.entries.push_back((bytes.clone(), share.gathered.take()));
            self.used += ENTRY_COST;
        }
    }
}
