use std::time::Duration;

use zmtp_core::{
    Config, Heartbeat, Limits, Message, SocketType,
    pattern::{RoutingId, Verbosity},
};

use crate::{Error, Result, Security};

/// What to do with a message for a peer whose queue is full.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum WhenFull {
    /// Sending waits, for at most the [stall timeout](Options::stall_timeout) if other peers would
    /// be held up.
    #[default]
    Wait,
    /// The message is dropped and counted, as libzmq's PUB and ROUTER do without counting.
    Drop,
}

/// What a ROUTER does when a peer announces a routing id that another has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum DuplicateId {
    /// The newcomer takes the id and the old connection ends, provided that both announced the id
    /// and have the same user id. A client that restarts is then served at once.
    #[default]
    TakeOver,
    /// The newcomer is disconnected.
    Refuse,
}

/// A socket's settings, for [`Context::socket_with`](crate::Context::socket_with).
///
/// `Duration::MAX` means no limit. An option that belongs to one pattern, such as `conflate`
/// or `routing_id`, is an error on a socket of another.
#[derive(Debug, Clone)]
#[must_use]
pub struct Options {
    pub(crate) queue_limit: usize,
    pub(crate) when_full: WhenFull,
    pub(crate) stall_timeout: Duration,
    pub(crate) linger: Duration,
    pub(crate) reconnect: (Duration, Duration),
    pub(crate) keepalive: Duration,
    pub(crate) max_handshakes: usize,
    pub(crate) spin: Duration,
    pub(crate) settle: Option<Duration>,
    pub(crate) conflate: bool,
    pub(crate) duplicate_id: DuplicateId,
    pub(crate) verbosity: Verbosity,
    pub(crate) welcome: Option<Message>,
    pub(crate) security: Security,
    heartbeat: Option<Heartbeat>,
    handshake_timeout: Option<Duration>,
    limits: Limits,
    routing_id: Option<RoutingId>,
    properties: Vec<(String, Vec<u8>)>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            queue_limit: 4 << 20,
            when_full: WhenFull::default(),
            stall_timeout: Duration::from_secs(10),
            linger: Duration::from_secs(10),
            reconnect: (Duration::from_millis(100), Duration::from_secs(5)),
            keepalive: Duration::from_secs(30),
            max_handshakes: 1024,
            spin: Duration::from_micros(50),
            settle: None,
            conflate: false,
            duplicate_id: DuplicateId::default(),
            verbosity: Verbosity::default(),
            welcome: None,
            security: Security::default(),
            heartbeat: None,
            handshake_timeout: None,
            limits: Limits::default(),
            routing_id: None,
            properties: Vec::new(),
        }
    }
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many bytes may wait for each peer, in each direction; 4 MiB by default. A queue under its
    /// limit takes one more message of any size, and batching can add up to three batches: of 63 KiB,
    /// or 252 KiB under a limit of 4 MiB or more. Many peers with unread messages share twice the limit.
    pub fn queue_limit(self, bytes: usize) -> Self {
        Self { queue_limit: bytes.max(1), ..self }
    }

    /// Whether to wait for a full peer, the default, or to drop.
    pub fn when_full(self, when_full: WhenFull) -> Self {
        Self { when_full, ..self }
    }

    /// How long a full peer of a PUB, XPUB, XSUB, ROUTER or REP may take no bytes at all before it
    /// is passed over for the sake of the others; 10 s by default. An only peer is never passed over.
    pub fn stall_timeout(self, stall_timeout: Duration) -> Self {
        Self { stall_timeout, ..self }
    }

    /// How long closing goes on while no bytes leave; 10 s by default.
    pub fn linger(self, linger: Duration) -> Self {
        Self { linger, ..self }
    }

    /// The first and the longest delay before connecting again; 100 ms and 5 s by default. The delay
    /// doubles after each failure until a handshake succeeds, and up to a quarter is taken off at
    /// random. With `Duration::MAX` there is only one attempt.
    pub fn reconnect(self, first: Duration, longest: Duration) -> Self {
        let first = first.max(Duration::from_millis(1));
        Self { reconnect: (first, longest.max(first)), ..self }
    }

    /// About how long TCP keepalive takes to notice that the peer of a quiet connection is gone;
    /// 30 s by default, and at least 4 s.
    pub fn keepalive(self, keepalive: Duration) -> Self {
        Self { keepalive, ..self }
    }

    /// Sends ZMTP heartbeats, which is off by default. They see through relays, but they also cut
    /// off a live peer that is too busy to read. A peer's heartbeats are answered either way,
    /// except while its messages fill our queue.
    pub fn heartbeat(self, heartbeat: Heartbeat) -> Self {
        Self { heartbeat: Some(heartbeat), ..self }
    }

    /// How long connecting to one address may take, and then the handshake; 10 s by default.
    pub fn handshake_timeout(self, timeout: Duration) -> Self {
        Self { handshake_timeout: Some(timeout), ..self }
    }

    /// How many accepted connections may be in their handshake at once; 1,024 by default. Further
    /// ones wait, and displace those that have been at it for a second.
    pub fn max_handshakes(self, count: usize) -> Self {
        Self { max_handshakes: count.max(1), ..self }
    }

    /// The most bytes in an incoming message; 1 GiB by default. A peer that announces more is
    /// disconnected.
    pub fn max_message_size(mut self, bytes: usize) -> Self {
        self.limits.message_size = bytes;
        self
    }

    /// The most frames in an incoming message; 65,536 by default.
    pub fn max_frames(mut self, count: usize) -> Self {
        self.limits.frames = count.max(1);
        self
    }

    /// The most prefixes that one subscriber may hold, and their bytes in all; 1,000,000 and 64 MiB
    /// by default.
    pub fn max_subscriptions(mut self, count: usize, bytes: usize) -> Self {
        (self.limits.subscriptions, self.limits.subscription_bytes) = (count, bytes);
        self
    }

    /// How long a receive call keeps looking before its thread sleeps; 50 µs by default, and zero
    /// turns it off; at most 1 s.
    /// It spins only while messages have been arriving that fast, and never on one CPU.
    pub fn spin(self, spin: Duration) -> Self {
        Self { spin, ..self }
    }

    /// Makes a PUB or XPUB wait while it has no subscriber at all, instead of counting its messages
    /// as unmatched.
    ///
    /// Sending resumes, and `wait_for_subscribers` returns, once no subscription has arrived for
    /// `settle`, so that a subscriber with several prefixes misses none. A steady flow of
    /// subscriptions delays that by at most 50 times `settle`.
    pub fn hold_for_subscribers(self, settle: Duration) -> Self {
        Self { settle: Some(settle), ..self }
    }

    /// Keeps only the newest message in each queue of a PUB, SUB, PUSH, PULL or DEALER. Multipart
    /// messages stay whole.
    pub fn conflate(self) -> Self {
        Self { conflate: true, ..self }
    }

    /// The id by which a ROUTER will know this REQ, DEALER or ROUTER. Without one it makes one up.
    pub fn routing_id(self, id: RoutingId) -> Self {
        Self { routing_id: Some(id), ..self }
    }

    /// What a ROUTER does with a second peer of the same id.
    pub fn duplicate_id(self, duplicate_id: DuplicateId) -> Self {
        Self { duplicate_id, ..self }
    }

    /// Which subscriptions an XPUB receives.
    pub fn verbosity(self, verbosity: Verbosity) -> Self {
        Self { verbosity, ..self }
    }

    /// A message that an XPUB, DEALER or ROUTER sends first on each new connection. An empty one is
    /// libzmq's router probe.
    pub fn welcome(self, message: impl AsRef<[u8]>) -> Self {
        Self { welcome: Some([message].into_iter().collect()), ..self }
    }

    /// Adds a property to our handshake, for the peer to read in [`Peer::metadata`](crate::Peer::metadata).
    /// Its name must start with `X-`.
    pub fn property(mut self, name: impl Into<String>, value: impl AsRef<[u8]>) -> Self {
        self.properties.push((name.into(), value.as_ref().to_vec()));
        self
    }

    /// Authenticates with PLAIN, or authenticates and encrypts with CURVE.
    pub fn security(self, security: Security) -> Self {
        Self { security, ..self }
    }

    /// Checks the options against the socket type, and returns those that the protocol needs.
    pub(crate) fn protocol_config(&self, socket_type: SocketType) -> Result<Config> {
        use SocketType::{Dealer, Pull, Req, Router, Sub, XPub};
        let misfits = [
            ("conflate", self.conflate && !socket_type.can_conflate()),
            ("hold_for_subscribers", self.settle.is_some() && !socket_type.is_publisher()),
            ("routing_id", self.routing_id.is_some() && !socket_type.announces_routing_id()),
            ("duplicate_id", self.duplicate_id != DuplicateId::default() && socket_type != Router),
            ("verbosity", self.verbosity != Verbosity::default() && socket_type != XPub),
            ("welcome", self.welcome.is_some() && !matches!(socket_type, XPub | Dealer | Router)),
            (
                "when_full",
                self.when_full == WhenFull::Drop && matches!(socket_type, Sub | Pull | Req),
            ),
        ];
        if let Some(&(option, _)) = misfits.iter().find(|(_, misfits)| *misfits) {
            return Err(Error::UnsupportedOption { option, socket_type });
        }

        self.security.check()?;

        let mut config = Config::new(socket_type);
        config.mechanism = self.security.mechanism.clone();
        config.routing_id = self.routing_id.clone();
        config.heartbeat = self.heartbeat;
        config.handshake_timeout = self.handshake_timeout.unwrap_or(config.handshake_timeout);
        config.limits = self.limits;
        config.reading_reports = socket_type.distribution().is_some();
        for (name, value) in &self.properties {
            if !name.starts_with("X-") || name.len() > 255 {
                return Err(Error::PropertyName(name.clone()));
            }
            config.metadata.push(name, value);
        }
        Ok(config)
    }
}
