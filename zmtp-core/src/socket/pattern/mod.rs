//! The socket types. Each answers the few questions of [`Rules`], and owns the state for that.

mod absent;
mod pair;
mod pipeline;
mod publisher;
mod reply;
mod request;
mod rotation;
mod router;
mod subscriber;

pub use self::request::ReplyStatus;
pub(super) use self::subscriber::Subscriber;
use self::{
    pair::Pair, pipeline::Pipeline, publisher::Publisher, reply::Reply, request::Request,
    router::Router,
};
use super::{
    Batch, DialerId, PeerId, Reason, Settings,
    inbox::{Fairness, Line},
    ledger::Fate,
    peers::{Leftovers, Order, Peers, Urgency},
    queue::{Contents, Run},
};
use crate::{Error, PeerInfo, SocketType, Time, pattern::RoutingId};

/// What a pattern works with.
pub(super) struct Scene<'a> {
    pub(super) peers: &'a mut Peers,
    pub(super) now: Time,
    /// Whether the socket is connecting to any endpoint.
    pub(super) is_dialing: bool,
}

/// How a new peer is known, and served.
pub(super) struct Seat {
    pub(super) routing_id: Option<RoutingId>,
    pub(super) order: Order,
}

impl From<Order> for Seat {
    fn from(order: Order) -> Self {
        Self { routing_id: None, order }
    }
}

pub(super) trait Rules {
    fn fairness(&self) -> Fairness {
        Fairness::ByBatch
    }

    /// Why any new connection would be refused now.
    fn refusal(&self) -> Option<Reason> {
        None
    }

    /// A peer has finished its handshake. May it join?
    fn seat(&mut self, _: PeerId, _: &PeerInfo, _: &mut Scene<'_>) -> Result<Seat, Reason> {
        Ok(Order::After(Line::Everyone).into())
    }

    fn joined(&mut self, _: PeerId, _: &mut Scene<'_>) {}

    /// A peer takes no more messages. `redial` is the dialer that will try to get it back.
    fn left(&mut self, _: PeerId, _redial: Option<DialerId>, _: &mut Scene<'_>) {}

    /// A peer that has left had messages of which nothing was written. Where do they go?
    fn reclaim(&mut self, _: PeerId, _count: usize, _: &Peers) -> Leftovers {
        Leftovers::Drop
    }

    /// Nothing more will come from a peer.
    fn fell_silent(&mut self, _: PeerId, _: &Peers) {}

    /// A peer has been written to, and has room.
    fn has_room_again(&mut self, _: PeerId) {}

    /// Messages have arrived. An error ends their connection.
    fn arrived(&mut self, batch: Batch, scene: &mut Scene<'_>) -> Result<(), Error> {
        scene.peers.deliver(batch);
        Ok(())
    }

    /// The application is about to get a batch. Removes what it should no longer see, and returns
    /// the number of those messages.
    fn hand_over(&mut self, _: &mut Batch, _: &mut Peers) -> usize {
        0
    }

    /// Whether another message can be accepted, under [`WhenFull::Wait`](super::WhenFull).
    fn has_room(&self, peers: &Peers, _is_dialing: bool) -> bool {
        !peers.has_backlog()
    }

    /// Whether nothing may be accepted now, even by a socket that never waits for a full peer.
    fn is_holding(&self) -> bool {
        false
    }

    /// Takes from the front of `run` the messages that can go somewhere now.
    fn route(&mut self, run: &mut Run<'_>, _: Urgency, scene: &mut Scene<'_>) {
        scene.peers.ledger().settle(run.take_all().into_copies(), Fate::Dropped);
    }

    /// Picks the one peer that a message goes to, if there is just one and it has room.
    fn sole_recipient(&mut self, _first_frame: &[u8], _: &Peers) -> Option<PeerId> {
        None
    }

    /// Whether closing keeps looking for peers until all is written, and not just routed.
    fn requeues(&self) -> bool {
        false
    }

    /// Whether closing waits for the end of a connection that has none of our messages in doubt.
    /// That spares a peer that is still sending a reset.
    fn waits_for_idle_peers(&self) -> bool {
        true
    }

    /// The messages that were dropped before closing, and that it should still report.
    fn given_up_before_closing(&self) -> u64 {
        0
    }

    /// What is kept for peers that may come back.
    fn absent(&mut self) -> Option<&mut absent::Absent> {
        None
    }

    fn kept(&self) -> Contents {
        Contents::default()
    }

    fn poll_timeout(&self) -> Option<Time> {
        None
    }

    fn handle_timeout(&mut self, _: Time) {}
}

/// Makes the enum of all patterns.
macro_rules! patterns {
    ($($name:ident),*) => {
        pub(super) enum Pattern {
            $($name($name),)*
        }

        impl Pattern {
            #[inline(always)]
            pub(super) fn rules(&self) -> &dyn Rules {
                match self {
                    $(Self::$name(rules) => rules,)*
                }
            }

            #[inline(always)]
            pub(super) fn rules_mut(&mut self) -> &mut dyn Rules {
                match self {
                    $(Self::$name(rules) => rules,)*
                }
            }
        }
    };
}

patterns!(Pipeline, Pair, Publisher, Subscriber, Request, Reply, Router);

impl Pattern {
    pub(super) fn new(settings: &Settings, random: u32) -> Self {
        match settings.connection.socket_type {
            SocketType::Push => Self::Pipeline(Pipeline::one_way()),
            SocketType::Pull | SocketType::Dealer => Self::Pipeline(Pipeline::default()),
            SocketType::Pair => Self::Pair(Pair::default()),
            SocketType::Pub => Self::Publisher(Publisher::new(settings, None)),
            SocketType::XPub => Self::Publisher(Publisher::new(settings, Some(settings.verbosity))),
            SocketType::Sub => Self::Subscriber(Subscriber::filtering()),
            SocketType::XSub => Self::Subscriber(Subscriber::default()),
            SocketType::Req => Self::Request(Request::new(random)),
            SocketType::Rep => Self::Reply(Reply),
            SocketType::Router => Self::Router(Router::default()),
        }
    }
}
