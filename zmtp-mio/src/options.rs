use std::time::Duration;

use zmtp_core::{
    Heartbeat, SocketType,
    pattern::{RoutingId, Verbosity},
    socket::{Backoff, DuplicateId, Settings, WhenFull},
};

use crate::{Error, Result, Security};

/// A socket's settings, for [`Context::socket_with`](crate::Context::socket_with).
///
/// `Duration::MAX` means no limit. An option that belongs to one pattern, such as `conflate`
/// or `routing_id`, is an error on a socket of another.
#[derive(Debug, Clone)]
#[must_use]
pub struct Options {
    /// Its socket type is filled in when the socket is made.
    settings: Settings,
    properties: Vec<(String, Vec<u8>)>,
    pub(crate) keepalive: Duration,
    pub(crate) spin: Duration,
    pub(crate) security: Security,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            settings: Settings::new(SocketType::Pair),
            properties: Vec::new(),
            keepalive: Duration::from_secs(30),
            spin: Duration::from_micros(50),
            security: Security::default(),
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
    /// A socket's reserve for its full peers is 16 times the limit.
    pub fn queue_limit(mut self, bytes: usize) -> Self {
        self.settings.queue_limit = bytes.max(1);
        self
    }

    /// Whether to wait for a full peer, the default, or to drop.
    pub fn when_full(mut self, when_full: WhenFull) -> Self {
        self.settings.when_full = when_full;
        self
    }

    /// How long a full peer of a PUB, XPUB, XSUB, ROUTER or REP may make no progress before it can
    /// be passed over for the sake of the others; 10 s by default. That happens only once the
    /// socket's reserve is used up, and never to an only peer.
    pub fn stall_timeout(mut self, stall_timeout: Duration) -> Self {
        self.settings.stall_timeout = stall_timeout;
        self
    }

    /// How long closing goes on while no bytes leave; 10 s by default.
    pub fn linger(mut self, linger: Duration) -> Self {
        self.settings.linger = linger;
        self
    }

    /// The first and the longest delay before connecting again. The delay doubles after each failure
    /// until a handshake succeeds, and up to a quarter is taken off at random.
    ///
    /// By default it starts at 100 ms, and grows to 200 ms while nothing is listening and to 5 s
    /// after other failures. With `Duration::MAX` there is only one attempt, after which
    /// [`Event::GaveUp`](crate::Event::GaveUp) says that the endpoint is gone.
    pub fn reconnect(mut self, first: Duration, longest: Duration) -> Self {
        let first = first.max(Duration::from_millis(1));
        self.settings.backoff = Backoff { first, longest, longest_while_refused: longest };
        self
    }

    /// About how long TCP keepalive takes to notice that the peer of a quiet connection is gone;
    /// 30 s by default, and at least 4 s.
    pub fn keepalive(self, keepalive: Duration) -> Self {
        Self { keepalive, ..self }
    }

    /// Sends ZMTP heartbeats, which is off by default. They see through relays, but they also cut
    /// off a live libzmq peer that is too busy to read. A peer's heartbeats are answered either way.
    pub fn heartbeat(mut self, heartbeat: Heartbeat) -> Self {
        self.settings.connection.heartbeat = Some(heartbeat);
        self
    }

    /// Whether to take part in READING reports, which is on by default. With them, a socket that is
    /// behind tells senders of ours that it is slow and not frozen. Because a report to a process
    /// that has exited resets the connection, `flush` then also waits for TCP's acknowledgement.
    pub fn reading_reports(mut self, enabled: bool) -> Self {
        self.settings.connection.reading_reports = enabled;
        self
    }

    /// How long connecting to one address may take, and then the handshake; 10 s by default.
    pub fn handshake_timeout(mut self, timeout: Duration) -> Self {
        self.settings.connection.handshake_timeout = timeout;
        self
    }

    /// How many accepted connections may be in their handshake at once; 1,024 by default. Further
    /// ones wait, and displace those that have been at it for a second.
    pub fn max_handshakes(mut self, count: usize) -> Self {
        self.settings.max_handshakes = count.max(1);
        self
    }

    /// The most bytes in an incoming message; 1 GiB by default. A peer that announces more is
    /// disconnected.
    pub fn max_message_size(mut self, bytes: usize) -> Self {
        self.settings.connection.limits.message_size = bytes;
        self
    }

    /// The most frames in an incoming message; 65,536 by default.
    pub fn max_frames(mut self, count: usize) -> Self {
        self.settings.connection.limits.frames = count.max(1);
        self
    }

    /// The most prefixes that one subscriber may hold, and their bytes in all; 1,000,000 and 64 MiB
    /// by default.
    pub fn max_subscriptions(mut self, count: usize, bytes: usize) -> Self {
        let limits = &mut self.settings.connection.limits;
        (limits.subscriptions, limits.subscription_bytes) = (count, bytes);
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
    pub fn hold_for_subscribers(mut self, settle: Duration) -> Self {
        self.settings.hold_for_subscribers = Some(settle);
        self
    }

    /// Keeps only the newest message in each queue of a PUB, SUB, PUSH, PULL or DEALER. Multipart
    /// messages stay whole.
    pub fn conflate(mut self) -> Self {
        self.settings.conflate = true;
        self
    }

    /// The id by which a ROUTER will know this REQ, DEALER or ROUTER. Without one it makes one up.
    pub fn routing_id(mut self, id: RoutingId) -> Self {
        self.settings.connection.routing_id = Some(id);
        self
    }

    /// What a ROUTER does with a second peer of the same id.
    pub fn duplicate_id(mut self, duplicate_id: DuplicateId) -> Self {
        self.settings.duplicate_id = duplicate_id;
        self
    }

    /// Which subscriptions an XPUB receives.
    pub fn verbosity(mut self, verbosity: Verbosity) -> Self {
        self.settings.verbosity = verbosity;
        self
    }

    /// A message that an XPUB, DEALER or ROUTER sends first on each new connection. An empty one is
    /// libzmq's router probe.
    pub fn welcome(mut self, message: impl AsRef<[u8]>) -> Self {
        self.settings.welcome = Some([message].into_iter().collect());
        self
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

    /// Checks the options against the socket type, and returns those that the core needs.
    pub(crate) fn settings(&self, socket_type: SocketType) -> Result<Settings> {
        use SocketType::{Dealer, Pull, Req, Router, Sub, XPub};
        let mut settings = self.settings.clone();
        let misfits = [
            ("conflate", settings.conflate && !socket_type.can_conflate()),
            (
                "hold_for_subscribers",
                settings.hold_for_subscribers.is_some() && !socket_type.is_publisher(),
            ),
            (
                "routing_id",
                settings.connection.routing_id.is_some() && !socket_type.announces_routing_id(),
            ),
            (
                "duplicate_id",
                settings.duplicate_id != DuplicateId::default() && socket_type != Router,
            ),
            ("verbosity", settings.verbosity != Verbosity::default() && socket_type != XPub),
            (
                "welcome",
                settings.welcome.is_some() && !matches!(socket_type, XPub | Dealer | Router),
            ),
            (
                "when_full",
                settings.when_full == WhenFull::Drop && matches!(socket_type, Sub | Pull | Req),
            ),
        ];
        if let Some(&(option, _)) = misfits.iter().find(|(_, misfits)| *misfits) {
            return Err(Error::UnsupportedOption { option, socket_type });
        }
        self.security.check()?;

        let config = &mut settings.connection;
        (config.socket_type, config.mechanism) = (socket_type, self.security.mechanism.clone());
        for (name, value) in &self.properties {
            if !name.starts_with("X-") || name.len() > 255 {
                return Err(Error::PropertyName(name.clone()));
            }
            config.metadata.push(name, value);
        }
        Ok(settings)
    }
}
