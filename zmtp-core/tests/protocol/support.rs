//! One driven connection, two of them on a link, and the bytes of a scripted peer.

use std::{
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config as Cases, RngSeed},
};
use zmtp_core::{
    Config, Connection, Decoded, Error, Event, Message, Messages, PeerInfo, SocketType,
    mechanism::{Credentials, Login, Mechanism, SecretKey},
    wire::{Command, Greeting, Metadata, Version, frame},
};

pub(crate) const SERVER_SECRET: [u8; 32] = [0x11; 32];
pub(crate) const CLIENT_SECRET: [u8; 32] = [0x22; 32];

/// The client's and the server's half of a mechanism.
pub(crate) type Roles = [Mechanism; 2];

pub(crate) const NULL: Roles = [Mechanism::Null, Mechanism::Null];

pub(crate) fn login() -> Login {
    Login::new("admin", "secret").unwrap()
}

pub(crate) fn plain() -> Roles {
    [Mechanism::PlainClient(login()), Mechanism::PlainServer]
}

pub(crate) fn curve() -> Roles {
    let server = SecretKey::from_bytes(&SERVER_SECRET);
    let client = Mechanism::CurveClient {
        secret_key: SecretKey::from_bytes(&CLIENT_SECRET),
        server_key: server.public_key(),
    };
    [client, Mechanism::CurveServer(server)]
}

pub(crate) fn all_mechanisms() -> [Roles; 3] {
    [NULL, plain(), curve()]
}

pub(crate) fn config(socket_type: SocketType, mechanism: &Mechanism) -> Config {
    let mut config = Config::new(socket_type);
    config.mechanism = mechanism.clone();
    config
}

/// A connection, with all that it has told its driver.
pub(crate) struct Side {
    pub(crate) connection: Connection,
    pub(crate) now: Instant,
    pub(crate) credentials: Option<Credentials>,
    pub(crate) peer: Option<PeerInfo>,
    pub(crate) messages: Vec<Message>,
    pub(crate) error: Option<Error>,
    unfinished: Vec<u8>,
}

impl Side {
    pub(crate) fn new(config: Config) -> Self {
        Self::seeded(config, 0)
    }

    pub(crate) fn seeded(config: Config, seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        Self::with_random(config, |bytes| rng.fill(bytes))
    }

    pub(crate) fn with_random(config: Config, random: impl FnMut(&mut [u8])) -> Self {
        let now = Instant::now();
        Self {
            connection: Connection::new(Arc::new(config), now, random),
            now,
            credentials: None,
            peer: None,
            messages: Vec::new(),
            error: None,
            unfinished: Vec::new(),
        }
    }

    /// A NULL connection that has exchanged greetings with a 3.1 peer.
    pub(crate) fn greeted(config: Config) -> Self {
        let mut side = Self::new(config);
        side.feed(&greeting(Version::V3_1, "NULL"));
        side
    }

    /// A NULL connection past its handshake, with nothing left to transmit.
    pub(crate) fn open_to(version: Version, config: Config) -> Self {
        let mut side = Self::new(config);
        side.feed(&[greeting(version, "NULL"), ready(&[])].concat());
        assert!(side.is_open());
        side.transmit();
        side
    }

    pub(crate) fn open(socket_type: SocketType) -> Self {
        Self::open_to(Version::V3_1, Config::new(socket_type))
    }

    pub(crate) fn is_open(&self) -> bool {
        self.peer.is_some() && self.error.is_none()
    }

    pub(crate) fn read(&mut self, bytes: &[u8]) -> Decoded {
        self.unfinished.extend_from_slice(bytes);
        let decoded = self.connection.handle_input(&mut self.unfinished, self.now);
        let before = self.messages.len();
        self.messages.extend(Messages::new(&self.unfinished[..decoded.whole]).map(Message::from));
        assert_eq!(self.messages.len() - before, decoded.messages);
        self.unfinished.truncate(decoded.end);
        self.unfinished.drain(..decoded.whole);
        self.take_events();
        decoded
    }

    pub(crate) fn feed(&mut self, bytes: &[u8]) -> &mut Self {
        let _ = self.read(bytes);
        self
    }

    pub(crate) fn feed_in_pieces(&mut self, bytes: &[u8], size: usize) -> &mut Self {
        bytes.chunks(size).fold(self, Self::feed)
    }

    pub(crate) fn end(&mut self) -> &mut Self {
        self.connection.handle_end();
        self.take_events()
    }

    pub(crate) fn admit(&mut self) -> &mut Self {
        self.connection.admit(self.now);
        self.feed(&[])
    }

    pub(crate) fn refuse(&mut self) -> &mut Self {
        self.connection.refuse();
        self.take_events()
    }

    /// Moves the clock on, stopping at each deadline.
    pub(crate) fn wait(&mut self, duration: Duration) -> &mut Self {
        let end = self.now + duration;
        while let Some(at) = self.connection.poll_timeout().filter(|at| *at <= end) {
            self.now = self.now.max(at);
            self.connection.handle_timeout(self.now);
            assert_ne!(self.connection.poll_timeout(), Some(at), "the driver would spin");
        }
        self.now = end;
        self.connection.handle_timeout(end);
        self.take_events()
    }

    pub(crate) fn transmit(&mut self) -> Vec<u8> {
        let (mut out, had_any) = (Vec::new(), self.connection.has_transmit());
        self.connection.poll_transmit(&mut out);
        assert_eq!(had_any, !out.is_empty());
        out
    }

    pub(crate) fn seal(&mut self, frames: &[u8]) -> Vec<u8> {
        let mut out = Vec::new();
        self.connection.seal(frames, &mut out);
        out
    }

    pub(crate) fn take_messages(&mut self) -> Vec<Message> {
        mem::take(&mut self.messages)
    }

    pub(crate) fn take_events(&mut self) -> &mut Self {
        while let Some(event) = self.connection.poll_event() {
            assert_eq!(self.error, None, "{event:?} followed a failure");
            match event {
                Event::Authenticate(shown) => assert_eq!(self.credentials.replace(shown), None),
                Event::Ready(peer) => assert_eq!(self.peer.replace(peer), None),
                Event::Failed(error) => self.error = Some(error),
            }
        }
        self
    }

    /// Checks that the connection failed for this reason and delivered nothing.
    #[track_caller]
    pub(crate) fn assert_failed(&self, error: Error) {
        assert_eq!(self.error, Some(error));
        assert_eq!(self.messages, Vec::<Message>::new());
        assert_eq!(self.connection.poll_timeout(), None);
    }
}

/// A client and a server on a link with no delay.
pub(crate) struct Link {
    pub(crate) client: Side,
    pub(crate) server: Side,
}

impl Link {
    pub(crate) fn new(client: Config, server: Config) -> Self {
        Self { client: Side::seeded(client, 1), server: Side::seeded(server, 2) }
    }

    pub(crate) fn between(client: SocketType, server: SocketType, roles: &Roles) -> Self {
        Self::new(config(client, &roles[0]), config(server, &roles[1]))
    }

    pub(crate) fn dealers(roles: &Roles) -> Self {
        Self::between(SocketType::Dealer, SocketType::Dealer, roles)
    }

    /// Does the whole handshake, admitting the client.
    #[track_caller]
    pub(crate) fn opened(mut self) -> Self {
        self.settle().server.admit();
        self.settle();
        assert_eq!((&self.client.error, &self.server.error), (&None, &None));
        assert!(self.client.is_open() && self.server.is_open());
        self
    }

    /// Carries the protocol's own output until both sides are quiet.
    pub(crate) fn settle(&mut self) -> &mut Self {
        self.settle_altered(|_| {})
    }

    /// Lets `alter` edit each piece of output on its way.
    pub(crate) fn settle_altered(&mut self, mut alter: impl FnMut(&mut Vec<u8>)) -> &mut Self {
        while self.client.connection.has_transmit() || self.server.connection.has_transmit() {
            let (mut up, mut down) = (self.client.transmit(), self.server.transmit());
            alter(&mut up);
            alter(&mut down);
            self.server.feed(&up);
            self.client.feed(&down);
        }
        self
    }
}

pub(crate) fn greeting(version: Version, mechanism: &str) -> Vec<u8> {
    let mut out = Vec::new();
    Greeting { version, mechanism: mechanism.as_bytes(), as_server: false }.emit(&mut out);
    out
}

pub(crate) fn emit(command: Command<'_>) -> Vec<u8> {
    let mut out = Vec::new();
    command.emit(&mut out);
    out
}

pub(crate) fn command(name: &str, data: &[u8]) -> Vec<u8> {
    emit(Command::Other { name: name.as_bytes(), data })
}

pub(crate) fn ping(ttl: u16, context: &[u8]) -> Vec<u8> {
    emit(Command::Ping { ttl, context })
}

pub(crate) fn pong(context: &[u8]) -> Vec<u8> {
    emit(Command::Pong { context })
}

pub(crate) fn ready(properties: &[(&str, &str)]) -> Vec<u8> {
    let mut metadata = Metadata::default();
    for (name, value) in properties {
        metadata.push(name, value.as_bytes());
    }
    command("READY", metadata.as_bytes())
}

pub(crate) fn encode(frames: impl IntoIterator<Item: AsRef<[u8]>>) -> Vec<u8> {
    let mut out = Vec::new();
    frame::put_message(&mut out, frames);
    out
}

pub(crate) fn header(kind: frame::Kind, body_len: usize) -> Vec<u8> {
    frame::with_header(kind, body_len, <[u8]>::to_vec)
}

/// The same cases on every run.
pub(crate) fn seeded(cases: u32) -> Cases {
    Cases { cases, rng_seed: RngSeed::Fixed(37), failure_persistence: None, ..Cases::default() }
}

/// Bytes of a length that is often at the border between the short and the long form.
pub(crate) fn body() -> impl Strategy<Value = Vec<u8>> {
    let len = prop_oneof![4 => 0..8usize, 1 => 215..265usize, 1 => 0..700usize];
    (len, any::<u64>()).prop_map(|(len, seed)| {
        let mut body = vec![0; len];
        fastrand::Rng::with_seed(seed).fill(&mut body);
        body
    })
}

pub(crate) fn frames() -> impl Strategy<Value = Vec<Vec<u8>>> {
    vec(body(), 1..5)
}
