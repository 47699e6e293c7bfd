use std::fmt;

/// The role that a socket plays in its pattern.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SocketType {
    /// Sends to each subscriber whose prefix matches.
    Pub,
    /// Receives what matches its subscriptions.
    Sub,
    /// A publisher that also receives its subscribers' subscriptions.
    XPub,
    /// A subscriber that sends its subscriptions as messages.
    XSub,
    /// Sends to its peers in turn.
    Push,
    /// Receives from all its peers.
    Pull,
    /// Sends one request at a time and receives its reply.
    Req,
    /// Receives requests and answers them.
    Rep,
    /// Sends to its peers in turn, and receives from all.
    Dealer,
    /// Addresses each peer by its routing id.
    Router,
    /// Talks both ways to a single peer.
    Pair,
}

/// Which peers get a message that a socket sends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Distribution {
    /// Any one peer, taking turns. If it leaves, another can take what it was not yet sent.
    RoundRobin,
    /// Each peer with a matching subscription.
    Subscribed,
    /// Every peer.
    Broadcast,
    /// The peer that the sender names.
    Addressed,
}

impl SocketType {
    /// All socket types.
    pub const ALL: [Self; 11] = {
        use SocketType::*;
        [Pub, Sub, XPub, XSub, Push, Pull, Req, Rep, Dealer, Router, Pair]
    };

    /// The value of the `Socket-Type` property.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Pub => "PUB",
            Self::Sub => "SUB",
            Self::XPub => "XPUB",
            Self::XSub => "XSUB",
            Self::Push => "PUSH",
            Self::Pull => "PULL",
            Self::Req => "REQ",
            Self::Rep => "REP",
            Self::Dealer => "DEALER",
            Self::Router => "ROUTER",
            Self::Pair => "PAIR",
        }
    }

    /// The type with this name, in any case.
    pub fn from_name(name: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|known| name.eq_ignore_ascii_case(known.name().as_bytes()))
    }

    /// Whether this type may talk to `peer`.
    pub const fn accepts(self, peer: Self) -> bool {
        use SocketType::*;
        matches!(
            (self, peer),
            (Pub | XPub, Sub | XSub)
                | (Sub | XSub, Pub | XPub)
                | (Push, Pull)
                | (Pull, Push)
                | (Req | Dealer, Rep | Router)
                | (Rep | Router, Req | Dealer)
                | (Dealer, Dealer)
                | (Router, Router)
                | (Pair, Pair)
        )
    }

    /// Where its messages go, or `None` if it sends none.
    pub const fn distribution(self) -> Option<Distribution> {
        match self {
            Self::Push | Self::Req | Self::Dealer | Self::Pair => Some(Distribution::RoundRobin),
            Self::Pub | Self::XPub => Some(Distribution::Subscribed),
            Self::XSub => Some(Distribution::Broadcast),
            Self::Rep | Self::Router => Some(Distribution::Addressed),
            Self::Sub | Self::Pull => None,
        }
    }

    /// Whether its peers send it subscriptions.
    pub const fn is_publisher(self) -> bool {
        matches!(self, Self::Pub | Self::XPub)
    }

    /// Whether its handshake has an `Identity` property.
    pub const fn announces_routing_id(self) -> bool {
        matches!(self, Self::Req | Self::Dealer | Self::Router)
    }

    /// Whether it may keep only the newest message.
    pub const fn can_conflate(self) -> bool {
        matches!(self, Self::Dealer | Self::Push | Self::Pull | Self::Pub | Self::Sub)
    }
}

impl fmt::Display for SocketType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
