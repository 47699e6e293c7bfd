//! SUB and XSUB (RFC 29).

use super::{Rules, Scene, absent::Absent};
use crate::{
    pattern::{Subscription, Subscriptions},
    socket::{
        Batch, DialerId, PeerId,
        peers::{Peers, Urgency},
        queue::{Contents, Run},
    },
};

#[derive(Default)]
pub(in crate::socket) struct Subscriber {
    prefixes: Subscriptions,
    /// The prefixes that a proxy holds for others. Each counts once in `prefixes`.
    relayed: Subscriptions,
    /// Messages that were filtered before the latest cancellation are filtered again.
    cancellations: u64,
    /// A SUB filters and only receives. An XSUB does not filter, and sends to all its peers.
    filters: bool,
    absent: Absent,
}

impl Subscriber {
    pub(super) fn filtering() -> Self {
        Self { filters: true, ..Self::default() }
    }

    /// Records a change, and returns whether publishers must be told.
    pub(in crate::socket) fn record(&mut self, change: Subscription<'_>) -> bool {
        self.cancellations += u64::from(matches!(change, Subscription::Cancel(_)));
        self.prefixes.apply(change)
    }

    /// Like `record`, but one cancel undoes any number of subscribes, as it does at a publisher.
    pub(in crate::socket) fn record_relayed(&mut self, change: Subscription<'_>) -> bool {
        match (change, self.relayed.contains(change.prefix())) {
            (Subscription::Subscribe(_), true) => true,
            (Subscription::Cancel(_), false) => false,
            _ => self.relayed.apply(change) && self.record(change),
        }
    }

    /// This is never held up or dropped for a full peer.
    pub(in crate::socket) fn announce(change: Subscription<'_>, peers: &mut Peers) {
        for id in Vec::from_iter(peers.open_ids()) {
            peers.get_mut(id).expect("it is open").send_subscription(change);
        }
    }
}

impl Rules for Subscriber {
    fn joined(&mut self, id: PeerId, scene: &mut Scene<'_>) {
        if let Some(link) = scene.peers.get_mut(id) {
            for prefix in self.prefixes.prefixes() {
                link.send_subscription(Subscription::Subscribe(&prefix));
            }
        }
        // The subscriptions among them have just been sent as they now stand.
        self.absent
            .release(id, scene.peers, scene.now, |first| Subscription::from_frame(first).is_none());
    }

    fn left(&mut self, id: PeerId, redial: Option<DialerId>, scene: &mut Scene<'_>) {
        if let Some(dialer) = redial.filter(|_| !self.filters) {
            let mut everything = Subscriptions::default();
            everything.apply(Subscription::Subscribe(&[]));
            self.absent.add(dialer, everything, id, scene.peers);
        }
    }

    fn hand_over(&mut self, batch: &mut Batch, _: &mut Peers) -> usize {
        if !self.filters || !batch.needs_filtering(self.cancellations) || self.prefixes.matches(&[])
        {
            return 0;
        }
        batch.retain(|message| self.prefixes.matches(message.first()))
    }

    fn route(&mut self, run: &mut Run<'_>, urgency: Urgency, scene: &mut Scene<'_>) {
        let everyone = Vec::from_iter(scene.peers.open_ids());
        if everyone.is_empty() {
            self.absent.keep(run.take_all(), scene.peers);
        } else if scene.peers.admit_all(&everyone, urgency) {
            self.absent.copy(run, scene.peers);
            scene.peers.fan_out(&everyone, run.take_all(), scene.now);
        }
    }

    fn absent(&mut self) -> Option<&mut Absent> {
        Some(&mut self.absent)
    }

    fn kept(&self) -> Contents {
        self.absent.contents()
    }
}
