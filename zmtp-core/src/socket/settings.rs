use std::time::Duration;

use crate::{Config, Message, SocketType, pattern::Verbosity};

/// What to do with a message for a peer whose queue is full.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum WhenFull {
    /// A peer that still reads loses nothing. Its messages go to another peer, or into a reserve of
    /// 16 queue limits. When that is used up, sending waits; for a frozen peer, only until the
    /// stall timeout if others would be held up.
    #[default]
    Wait,
    /// The message is dropped and counted, as libzmq's PUB and ROUTER do without counting.
    Drop,
}

/// What a ROUTER does when a peer announces a routing id that another has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum DuplicateId {
    /// The newcomer takes the id, provided that both announced it and have the same user id. A
    /// client that restarts is then served at once. The old connection is set aside until the new
    /// one ends. A connection that we made and one that we accepted share the id instead.
    #[default]
    TakeOver,
    /// The newcomer is disconnected.
    Refuse,
}

/// The delays between attempts to connect. Each is twice the last, until a handshake succeeds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Backoff {
    /// With `Duration::MAX` there is no second attempt.
    pub first: Duration,
    /// The longest delay.
    pub longest: Duration,
    /// The longest delay while nothing is listening, when an attempt costs the other side nothing.
    pub longest_while_refused: Duration,
}

impl Default for Backoff {
    fn default() -> Self {
        Self {
            first: Duration::from_millis(100),
            longest: Duration::from_secs(5),
            longest_while_refused: Duration::from_millis(200),
        }
    }
}

/// How a [`Socket`](super::Socket) behaves. `Duration::MAX` means no limit.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Settings {
    /// The socket's type, and what each of its connections needs to know.
    pub connection: Config,
    /// The bytes that may wait for each peer, in each direction: 4 MiB.
    pub queue_limit: usize,
    /// Whether to wait for a full peer, or to drop.
    pub when_full: WhenFull,
    /// How long a full peer may make no progress before it can be passed over: 10 s.
    pub stall_timeout: Duration,
    /// How long closing goes on without progress: 10 s.
    pub linger: Duration,
    /// When to connect again.
    pub backoff: Backoff,
    /// How many accepted connections may be in their handshake at once: 1,024.
    pub max_handshakes: usize,
    /// Makes a publisher wait while it has no subscriber, and then until no subscription has
    /// arrived for this long.
    pub hold_for_subscribers: Option<Duration>,
    /// Keeps only the newest message in each queue.
    pub conflate: bool,
    /// What a ROUTER does with a second peer of the same id.
    pub duplicate_id: DuplicateId,
    /// Which subscriptions an XPUB receives.
    pub verbosity: Verbosity,
    /// A message to send first on each new connection.
    pub welcome: Option<Message>,
}

impl Settings {
    /// The defaults.
    pub fn new(socket_type: SocketType) -> Self {
        let mut connection = Config::new(socket_type);
        connection.reading_reports = true;
        Self {
            connection,
            queue_limit: 4 << 20,
            when_full: WhenFull::default(),
            stall_timeout: Duration::from_secs(10),
            linger: Duration::from_secs(10),
            backoff: Backoff::default(),
            max_handshakes: 1024,
            hold_for_subscribers: None,
            conflate: false,
            duplicate_id: DuplicateId::default(),
            verbosity: Verbosity::default(),
            welcome: None,
        }
    }

    /// Whether sending ever waits for a full peer.
    pub fn waits_for_peers(&self) -> bool {
        !self.conflate && self.when_full == WhenFull::Wait
    }
}
