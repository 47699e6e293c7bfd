//! PUB and XPUB (RFC 29). Neighbouring messages with the same recipients move as one run.

use std::time::Duration;

use super::{Rules, Scene, Seat, absent::Absent};
use crate::{
    Error, PeerInfo, Time, Timestamp,
    pattern::{Audience, Subscribers, Subscription, Subscriptions, Verbosity},
    socket::{
        Batch, DialerId, PeerId, Reason, Settings,
        inbox::Arrived,
        ledger::Receipt,
        peers::{Order, Peers, Urgency},
        queue::{Contents, Run},
    },
};

/// Subscriptions that keep arriving stretch the settle time by at most this factor.
const MAX_SETTLE_STRETCH: u32 = 50;

pub(in crate::socket) struct Publisher {
    subscribers: Subscribers<PeerId>,
    /// Which subscriptions the application sees; `None` for a PUB.
    verbosity: Option<Verbosity>,
    hold: Option<Hold>,
    absent: Absent,
    /// The recipients of the messages that were routed last.
    recipients: Vec<PeerId>,
}

/// Makes sending wait for a subscriber.
struct Hold {
    settle: Duration,
    is_holding: bool,
    /// When the first and the last of some subscriptions in quick succession arrived.
    unsettled: Option<(Time, Time)>,
}

impl Publisher {
    pub(super) fn new(settings: &Settings, verbosity: Option<Verbosity>) -> Self {
        let hold = |settle| Hold { settle, is_holding: true, unsettled: None };
        let (subscribers, absent, recipients) = Default::default();
        Self {
            subscribers,
            verbosity,
            hold: settings.hold_for_subscribers.map(hold),
            absent,
            recipients,
        }
    }

    #[inline]
    pub(in crate::socket) fn subscribers(&self) -> usize {
        self.subscribers.count()
    }

    pub(in crate::socket) fn is_settled(&self) -> bool {
        self.hold.as_ref().is_none_or(|hold| hold.unsettled.is_none())
    }

    pub(in crate::socket) fn is_subscribed_to(&self, prefix: &[u8]) -> bool {
        self.subscribers.holds(prefix)
    }

    pub(in crate::socket) fn last_audience(&self) -> usize {
        self.recipients.len()
    }

    fn hold_if_alone(&mut self) {
        if let Some(hold) = &mut self.hold {
            hold.is_holding |= self.subscribers.count() == 0;
        }
    }

    /// The audience of the first message, and the bytes and number of those that share it.
    fn alike(&self, run: &Run<'_>) -> (Option<Audience>, usize, usize) {
        let audience = self.subscribers.audience(run.first().first());
        if self.subscribers.is_uniform() {
            return (audience, run.bytes().len(), run.count());
        }
        let later = run.messages().skip(1);
        let alike =
            later.take_while(|message| self.subscribers.audience(message.first()) == audience);
        let (len, count) = alike.fold((run.first().encoded().len(), 1), |(len, count), message| {
            (len + message.encoded().len(), count + 1)
        });
        (audience, len, count)
    }
}

impl Rules for Publisher {
    fn seat(&mut self, _: PeerId, _: &PeerInfo, _: &mut Scene<'_>) -> Result<Seat, Reason> {
        // One peer's cancel must not overtake another's subscribe.
        Ok(Order::Arrival.into())
    }

    fn left(&mut self, id: PeerId, redial: Option<DialerId>, scene: &mut Scene<'_>) {
        let verbosity = self.verbosity.filter(|_| scene.peers.is_receiving());
        let redial = redial.filter(|_| self.hold.is_none());
        let (mut shown, mut wanted) = (Vec::new(), None);
        self.subscribers.remove_peer(id, |cancel, change| {
            if verbosity.is_some_and(|verbosity| verbosity.shows(cancel, change)) {
                cancel.emit_message(&mut shown);
            }
            if redial.is_some() {
                let again = Subscription::Subscribe(cancel.prefix());
                wanted.get_or_insert_with(Subscriptions::default).apply(again);
            }
        });
        self.hold_if_alone();
        if let Some((dialer, wanted)) = redial.zip(wanted) {
            self.absent.add(dialer, wanted, id, scene.peers);
        }
        if let Some(peer) = scene.peers.get(id).map(|link| link.peer().clone()) {
            scene.peers.deliver(Arrived::made_up(shown).sent_by(id, peer));
        }
    }

    fn arrived(&mut self, mut batch: Batch, scene: &mut Scene<'_>) -> Result<(), Error> {
        let (id, peers) = (batch.sender(), &mut *scene.peers);
        let verbosity = self.verbosity.filter(|_| peers.is_receiving());
        let is_open = peers.get(id).is_some_and(|link| link.is_open());
        let (limits, mut outcome) = (peers.settings().connection.limits, Ok(()));
        batch.retain(|message| match Subscription::from_frame(message.first()) {
            Some(_) if outcome.is_err() || !is_open => false,
            Some(subscription) => match self.subscribers.apply(id, subscription, &limits) {
                Ok(change) => verbosity.is_some_and(|it| it.shows(subscription, change)),
                Err(error) => {
                    outcome = Err(error);
                    false
                }
            },
            None => {
                peers.ledger().record(verbosity.is_none().into(), Receipt::Discarded);
                verbosity.is_some()
            }
        });
        peers.deliver(batch);
        if let Some(hold) = &mut self.hold {
            hold.unsettled =
                Some((hold.unsettled.map_or(scene.now, |(first, _)| first), scene.now));
        }
        self.hold_if_alone();
        if self.subscribers.contains(id) {
            self.absent.release(id, peers, scene.now, |first| self.subscribers.wants(id, first));
        }
        outcome
    }

    fn is_holding(&self) -> bool {
        self.hold.as_ref().is_some_and(|hold| hold.is_holding)
    }

    fn route(&mut self, run: &mut Run<'_>, urgency: Urgency, scene: &mut Scene<'_>) {
        let mut listed = None;
        while !run.is_empty() && !self.is_holding() {
            let (audience, len, count) = self.alike(run);
            let Some(audience) = audience else {
                self.absent.keep(run.take(len, count), scene.peers);
                continue;
            };
            if listed.replace(audience) != Some(audience) {
                self.subscribers.members(audience, &mut self.recipients);
            }
            if !scene.peers.admit_all(&self.recipients, urgency) {
                return;
            }
            let part = run.take(len, count);
            if self.absent.is_filling() {
                self.absent.copy(&part, scene.peers);
            }
            scene.peers.fan_out(&self.recipients, part, scene.now);
        }
    }

    fn sole_recipient(&mut self, first_frame: &[u8], peers: &Peers) -> Option<PeerId> {
        if self.is_holding() || self.absent.is_filling() {
            return None;
        }
        self.subscribers.members(self.subscribers.audience(first_frame)?, &mut self.recipients);
        let [id] = self.recipients[..] else { return None };
        peers.is_keeping_up(id).then_some(id)
    }

    fn absent(&mut self) -> Option<&mut Absent> {
        Some(&mut self.absent)
    }

    fn kept(&self) -> Contents {
        self.absent.contents()
    }

    fn poll_timeout(&self) -> Option<Time> {
        let hold = self.hold.as_ref()?;
        let (first, last) = hold.unsettled?;
        let latest = first.after(hold.settle.saturating_mul(MAX_SETTLE_STRETCH));
        last.after(hold.settle).into_iter().chain(latest).min()
    }

    fn handle_timeout(&mut self, now: Time) {
        if self.poll_timeout().is_some_and(|at| at <= now)
            && let Some(hold) = &mut self.hold
        {
            (hold.unsettled, hold.is_holding) = (None, self.subscribers.count() == 0);
        }
    }
}
