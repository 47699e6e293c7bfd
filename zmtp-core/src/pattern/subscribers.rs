//! The publisher's side of subscriptions.

use std::{
    collections::{HashMap, HashSet},
    hash::Hash,
};

use smallvec::SmallVec;

use super::Subscription;
use crate::{Error, Limits, Trie, trie::NodeId};

/// Which peers want which prefixes.
///
/// Each peer has a set, so one cancel undoes any number of subscribes. The RFCs say to count, but
/// libzmq's subscribers send only their last cancel.
#[derive(Debug)]
pub struct Subscribers<P> {
    /// The holders of each prefix, sorted.
    holders: Trie<SmallVec<[P; 2]>>,
    held: HashMap<P, Held>,
}

#[derive(Debug, Default)]
struct Held {
    prefixes: HashSet<NodeId>,
    bytes: usize,
}

/// Stands for the peers that want a message. Messages with equal audiences go to the same peers.
/// It is valid until the subscriptions next change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Audience(NodeId);

/// What a subscription did to a publisher's table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// A prefix gained its first holder or lost its last.
    Prefix,
    /// A prefix that is still in the table gained or lost a holder.
    Holder,
    /// The peer subscribed again, or cancelled what it did not hold.
    Nothing,
}

/// Which subscriptions an XPUB shows to its application.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Verbosity {
    /// The first subscribe and the last cancel of each prefix.
    #[default]
    Distinct,
    /// Every subscribe, and the last cancel: libzmq's `ZMQ_XPUB_VERBOSE`.
    Subscribes,
    /// Every subscribe and every cancel: libzmq's `ZMQ_XPUB_VERBOSER`.
    All,
}

impl Verbosity {
    /// Whether to show `subscription`, given what it changed.
    pub fn shows(self, subscription: Subscription<'_>, change: Change) -> bool {
        change == Change::Prefix
            || matches!(
                (self, subscription),
                (Self::All, _) | (Self::Subscribes, Subscription::Subscribe(_))
            )
    }
}

impl<P> Default for Subscribers<P> {
    fn default() -> Self {
        Self { holders: Trie::new(), held: HashMap::new() }
    }
}

impl<P: Copy + Ord + Hash> Subscribers<P> {
    /// The number of peers with at least one subscription.
    pub fn count(&self) -> usize {
        self.held.len()
    }

    /// Whether `peer` has any subscription.
    pub fn contains(&self, peer: P) -> bool {
        self.held.contains_key(&peer)
    }

    /// Whether any peer has subscribed to exactly `prefix`.
    pub fn holds(&self, prefix: &[u8]) -> bool {
        self.holders.get(prefix).is_some()
    }

    /// Whether `peer` wants a message with this first frame.
    pub fn wants(&self, peer: P, first_frame: &[u8]) -> bool {
        self.audience(first_frame).is_some_and(|audience| {
            self.holders
                .values_along(audience.0)
                .any(|holders| holders.binary_search(&peer).is_ok())
        })
    }

    /// Records a peer's subscription, unless that would take the peer past `limits`.
    pub fn apply(
        &mut self,
        peer: P,
        subscription: Subscription<'_>,
        limits: &Limits,
    ) -> Result<Change, Error> {
        let prefix = subscription.prefix();
        let holds = |id: &NodeId| self.held.get(&peer).is_some_and(|h| h.prefixes.contains(id));
        match (subscription, self.holders.find(prefix).filter(holds)) {
            (Subscription::Subscribe(_), None) => self.subscribe(peer, prefix, limits),
            (Subscription::Cancel(_), Some(id)) => {
                let held = self.held.entry(peer).or_default();
                held.prefixes.remove(&id);
                held.bytes -= prefix.len();
                if held.prefixes.is_empty() {
                    self.held.remove(&peer);
                }
                Ok(self.release(peer, id))
            }
            _ => Ok(Change::Nothing),
        }
    }

    /// Cancels everything that a peer holds, and calls `cancelled` for each prefix.
    pub fn remove_peer(&mut self, peer: P, mut cancelled: impl FnMut(Subscription<'_>, Change)) {
        let mut ids = Vec::from_iter(self.held.remove(&peer).unwrap_or_default().prefixes);
        // In the order of memory, a million go several times as fast.
        ids.sort_unstable();
        for id in ids {
            let prefix = self.holders.prefix(id);
            cancelled(Subscription::Cancel(&prefix), self.release(peer, id));
        }
    }

    /// Who wants a message with this first frame, if anyone does.
    #[inline]
    pub fn audience(&self, first_frame: &[u8]) -> Option<Audience> {
        self.holders.longest_node(first_frame).map(|(_, id)| Audience(id))
    }

    /// Whether all messages have the same audience, whatever they start with.
    pub fn is_uniform(&self) -> bool {
        !self.holders.has_branches()
    }

    /// Replaces the contents of `peers` with the members of `audience`, each once.
    pub fn members(&self, audience: Audience, peers: &mut Vec<P>) {
        peers.clear();
        let mut prefixes = 0;
        for holders in self.holders.values_along(audience.0) {
            peers.extend_from_slice(holders);
            prefixes += 1;
        }
        if prefixes > 1 {
            peers.sort();
            peers.dedup();
        }
    }

    fn subscribe(&mut self, peer: P, prefix: &[u8], limits: &Limits) -> Result<Change, Error> {
        let (count, bytes) = self.held.get(&peer).map_or((0, 0), |h| (h.prefixes.len(), h.bytes));
        if prefix.len() > Subscription::MAX_PREFIX {
            return Err(Error::PrefixTooLong { limit: Subscription::MAX_PREFIX });
        }
        if count >= limits.subscriptions {
            return Err(Error::TooManySubscriptions { limit: limits.subscriptions });
        }
        if bytes + prefix.len() > limits.subscription_bytes {
            return Err(Error::SubscriptionsTooLarge { limit: limits.subscription_bytes });
        }
        let (id, holders) = self.holders.entry(prefix);
        holders.insert(holders.partition_point(|holder| *holder < peer), peer);
        let held = self.held.entry(peer).or_default();
        held.prefixes.insert(id);
        held.bytes += prefix.len();
        Ok(if holders.len() == 1 { Change::Prefix } else { Change::Holder })
    }

    fn release(&mut self, peer: P, id: NodeId) -> Change {
        let holders = self.holders.value_mut(id).expect("a held prefix is in the trie");
        holders.remove(holders.partition_point(|holder| *holder < peer));
        if !holders.is_empty() {
            return Change::Holder;
        }
        self.holders.remove_node(id);
        Change::Prefix
    }
}
