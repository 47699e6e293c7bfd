//! The queue of an endpoint that we connect to outlives its connection (RFC 29), so that a peer
//! that restarts misses nothing. Nobody waits for such a queue.

use std::collections::BTreeMap;

use crate::{
    MessageRef, Time,
    pattern::Subscriptions,
    socket::{
        DialerId, PeerId,
        ledger::{Fate, Ledger},
        peers::Peers,
        queue::{Contents, Queue, Run},
    },
};

#[derive(Default)]
pub(in crate::socket) struct Absent {
    queues: BTreeMap<DialerId, Kept>,
    /// Those of `queues` that are under their limit.
    filling: Vec<DialerId>,
    contents: Contents,
}

struct Kept {
    wanted: Subscriptions,
    user_id: Option<String>,
    queue: Queue,
}

impl Absent {
    pub(super) fn contents(&self) -> Contents {
        self.contents
    }

    #[inline]
    pub(super) fn is_filling(&self) -> bool {
        !self.filling.is_empty()
    }

    /// Starts keeping what the peer that has just left would have wanted.
    pub(super) fn add(
        &mut self,
        dialer: DialerId,
        wanted: Subscriptions,
        id: PeerId,
        peers: &Peers,
    ) {
        self.queues.entry(dialer).or_insert_with(|| {
            self.filling.push(dialer);
            let user_id = peers.get(id).and_then(|link| link.peer().user_id()).map(str::to_owned);
            Kept { wanted, user_id, queue: Queue::default() }
        });
    }

    /// Keeps further copies of messages that have other recipients.
    pub(super) fn copy(&mut self, run: &Run<'_>, peers: &mut Peers) {
        for message in run.messages() {
            self.offer(message, peers, |ledger| Run::copy_of(message, ledger));
        }
    }

    /// Keeps messages that have no other recipient, and counts those that are not wanted.
    pub(super) fn keep(&mut self, mut run: Run<'_>, peers: &mut Peers) {
        while self.is_filling() && !run.is_empty() {
            let (message, mut original) = (run.first(), Some(run.take_first()));
            self.offer(message, peers, |ledger| {
                original.take().unwrap_or_else(|| Run::copy_of(message, ledger))
            });
            if let Some(unwanted) = original {
                peers.ledger().settle(unwanted.into_copies(), Fate::Unmatched);
            }
        }
        peers.ledger().settle(run.into_copies(), Fate::Unmatched);
    }

    /// Gives a peer that has come back what was kept for it, as far as it `wants` that.
    pub(super) fn release(
        &mut self,
        id: PeerId,
        peers: &mut Peers,
        now: Time,
        mut wants: impl FnMut(&[u8]) -> bool,
    ) {
        let Some(link) = peers.get(id) else { return };
        let Some(mut kept) = link.origin().dialer().and_then(|dialer| self.remove(dialer)) else {
            return;
        };
        let is_same_user = kept.user_id.as_deref() == link.peer().user_id();
        while let Some(segment) = kept.queue.pop() {
            segment.give(|mut run| {
                while !run.is_empty() {
                    match is_same_user && wants(run.first().first()) {
                        true => peers.give(id, run.take_first(), now),
                        false => {
                            _ = peers
                                .ledger()
                                .settle(run.take_first().into_copies(), Fate::Unmatched)
                        }
                    }
                }
            });
        }
        peers.uncork();
    }

    /// Gives up on an endpoint.
    pub(in crate::socket) fn forget(&mut self, dialer: DialerId, ledger: &mut Ledger) {
        if let Some(mut kept) = self.remove(dialer) {
            ledger.settle(kept.queue.take_copies(), Fate::Unmatched);
        }
    }

    /// Gives up what has been kept so far.
    pub(in crate::socket) fn clear(&mut self, ledger: &mut Ledger) {
        if self.contents.copies > 0 {
            for kept in self.queues.values_mut() {
                ledger.settle(kept.queue.take_copies(), Fate::Unmatched);
            }
            (self.filling, self.contents) =
                (self.queues.keys().copied().collect(), Contents::default());
        }
    }

    fn offer<'a>(
        &mut self,
        message: MessageRef<'_>,
        peers: &mut Peers,
        mut copy: impl FnMut(&mut Ledger) -> Run<'a>,
    ) {
        let (limit, conflate) = (peers.settings().queue_limit, peers.settings().conflate);
        self.filling.retain(|dialer| {
            let Kept { wanted, queue, .. } = self.queues.get_mut(dialer).expect("it is filling");
            if wanted.matches(message.first()) {
                if conflate {
                    self.contents -= queue.contents();
                    peers.ledger().settle(queue.take_copies(), Fate::Conflated);
                }
                queue.push(copy(peers.ledger()));
                self.contents += Contents { copies: 1, bytes: message.encoded().len() };
            }
            conflate || queue.bytes() < limit
        });
    }

    fn remove(&mut self, dialer: DialerId) -> Option<Kept> {
        let kept = self.queues.remove(&dialer)?;
        self.filling.retain(|&other| other != dialer);
        self.contents -= kept.queue.contents();
        Some(kept)
    }
}
