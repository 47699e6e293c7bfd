//! A subscriber's own prefixes, and a publisher's table of its subscribers.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use zmtp_core::{
    Connection, Messages, SocketType,
    pattern::{Subscribers, Subscription, Subscriptions},
};

use super::{Batch, LinkId, State, buffers::Buffer, intake::Arrived};
use crate::{Error, ProtocolError, Result};

/// Subscriptions that keep arriving stretch the settle time by at most this factor.
const MAX_SETTLE_STRETCH: u32 = 50;

#[derive(Default)]
pub(super) struct Subscribing {
    pub(super) prefixes: Subscriptions,
    /// Messages that were filtered before the latest cancellation are filtered again.
    pub(super) cancellations: u64,
}

impl Subscribing {
    pub(super) fn replay(&self, connection: &mut Connection) {
        for prefix in self.prefixes.prefixes() {
            connection.send_subscription(Subscription::Subscribe(&prefix));
        }
    }
}

pub(super) struct Publishing {
    pub(super) subscribers: Subscribers<LinkId>,
    /// Their number, for callers that do not take the lock.
    count: Arc<AtomicUsize>,
    /// Present under `Options::hold_for_subscribers`.
    hold: Option<Hold>,
}

struct Hold {
    settle: Duration,
    is_holding: bool,
    /// When the first and the last subscription of a flurry arrived.
    flurry: Option<(Instant, Instant)>,
}

impl Publishing {
    pub(super) fn new(settle: Option<Duration>, count: Arc<AtomicUsize>) -> Self {
        let hold = settle.map(|settle| Hold { settle, is_holding: true, flurry: None });
        Self { subscribers: Subscribers::default(), count, hold }
    }

    #[inline]
    pub(super) fn is_holding(&self) -> bool {
        self.hold.as_ref().is_some_and(|hold| hold.is_holding)
    }

    pub(super) fn has_settled_with(&self, subscribers: usize) -> bool {
        self.subscribers.count() >= subscribers
            && self.hold.as_ref().is_none_or(|hold| hold.flurry.is_none())
    }

    pub(super) fn settles_at(&self) -> Option<Instant> {
        let hold = self.hold.as_ref()?;
        let (first, last) = hold.flurry?;
        let latest = first.checked_add(hold.settle.saturating_mul(MAX_SETTLE_STRETCH));
        last.checked_add(hold.settle).into_iter().chain(latest).min()
    }

    fn note_subscription(&mut self) {
        if let Some(hold) = &mut self.hold {
            let now = Instant::now();
            hold.flurry = Some((hold.flurry.map_or(now, |(first, _)| first), now));
        }
    }

    /// Comes before any event about the change, so that whoever sees that sees the new count.
    fn recount(&mut self) {
        self.count.store(self.subscribers.count(), Ordering::Relaxed);
        if let Some(hold) = &mut self.hold {
            hold.is_holding |= self.subscribers.count() == 0;
        }
    }
}

impl State {
    /// Records a change to our own subscriptions, and returns whether publishers must be told.
    pub(crate) fn record_subscription(&mut self, change: Subscription<'_>) -> Result<bool> {
        self.check_open()?;
        if change.prefix().len() > Subscription::MAX_PREFIX {
            return Err(Error::PrefixTooLong);
        }
        self.subscribing.cancellations += u64::from(matches!(change, Subscription::Cancel(_)));
        Ok(self.subscribing.prefixes.apply(change))
    }

    /// Changes our own subscriptions. This is never held up or dropped for a full peer.
    pub(crate) fn subscribe(&mut self, change: Subscription<'_>) -> Result<()> {
        if self.record_subscription(change)? {
            self.flush();
            for id in self.peers.clone() {
                if let Some(link) = self.links.get_mut(id) {
                    link.connection.send_subscription(change);
                }
                self.attend(id, None);
            }
        }
        Ok(())
    }

    /// Applies a subscriber's messages, and shows an XPUB's application those that it should see.
    pub(super) fn take_subscriptions(&mut self, mut batch: Batch) -> Result<(), ProtocolError> {
        // Earlier messages go by the subscriptions of their time.
        self.flush();
        let (link, is_shown) = (batch.link, self.shows_subscriptions());
        let is_open = self.links.get(link).is_some_and(|link| link.is_open());
        let mut outcome = Ok(());
        batch.retain(|message| match Subscription::from_frame(message.first()) {
            Some(_) if outcome.is_err() || !is_open => false,
            Some(subscription) => {
                match self.publishing.subscribers.apply(link, subscription, &self.config.limits) {
                    Ok(change) => is_shown && self.options.verbosity.shows(subscription, change),
                    Err(error) => {
                        outcome = Err(error);
                        false
                    }
                }
            }
            None => {
                self.stats.discarded += u64::from(!is_shown);
                is_shown
            }
        });
        if batch.messages > 0 {
            // Across peers too: one's cancel must not overtake another's subscribe.
            self.inbox.push_ordered(batch);
        }
        self.publishing.note_subscription();
        self.publishing.recount();
        self.route();
        outcome
    }

    pub(super) fn forget_subscriber(&mut self, id: LinkId) {
        let (is_shown, mut shown) = (self.shows_subscriptions(), Vec::new());
        self.publishing.subscribers.remove_peer(id, |cancel, change| {
            if is_shown && self.options.verbosity.shows(cancel, change) {
                cancel.emit_message(&mut shown);
            }
        });
        self.publishing.recount();
        if !shown.is_empty() {
            let (len, messages) = (shown.len(), Messages::new(&shown).count());
            let arrived = Arrived { buffer: Buffer::unpooled(shown), len, messages };
            self.inbox.push_ordered(Batch::new(arrived, id, self.links[id].peer.clone()));
        }
    }

    pub(super) fn end_hold_if_settled(&mut self, now: Instant) {
        if self.publishing.settles_at().is_some_and(|at| at <= now)
            && let Some(hold) = &mut self.publishing.hold
        {
            (hold.flurry, hold.is_holding) = (None, self.publishing.subscribers.count() == 0);
            self.route();
        }
    }

    fn shows_subscriptions(&self) -> bool {
        self.socket_type() == SocketType::XPub && self.is_open()
    }
}
