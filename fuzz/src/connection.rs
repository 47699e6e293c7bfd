//! Runs a connection on an input, and judges the outcome.

use std::time::Duration;

use zmtp_core::{
    Config, Heartbeat, Limits, SocketType,
    mechanism::{Login, Mechanism, SecretKey},
    pattern::Subscription,
    wire::{
        Command,
        frame::{self, Kind},
    },
};

use crate::Side;

/// The client's and the server's half of a mechanism.
pub type Roles = [Mechanism; 2];

pub fn null() -> Roles {
    [Mechanism::Null, Mechanism::Null]
}

pub fn plain() -> Roles {
    let login = Login::new("admin", "secret").unwrap();
    [Mechanism::PlainClient(login), Mechanism::PlainServer]
}

pub fn curve() -> Roles {
    let server = SecretKey::from_bytes(&[0x11; 32]);
    let client = Mechanism::CurveClient {
        secret_key: SecretKey::from_bytes(&[0x22; 32]),
        server_key: server.public_key(),
    };
    [client, Mechanism::CurveServer(server)]
}

/// The first bytes of an input, which say what to do with the rest.
pub struct Setup {
    pub flags: u8,
    /// An index into [`SocketType::ALL`].
    pub socket_type: u8,
    /// One less than the size of each read.
    pub read_size: u8,
    /// Under CURVE, where to alter the encrypted stream.
    pub altered_byte: u16,
}

impl Setup {
    /// The side under test is the server.
    pub const SERVER: u8 = 1;
    /// A real peer does the handshake, and the input is the frames that it then sends. Random bytes
    /// alone would never get inside an encrypted frame.
    pub const REAL_PEER: u8 = 2;
    pub const TIGHT_LIMITS: u8 = 4;
    pub const REFUSE: u8 = 8;
    pub const ALTER: u8 = 16;

    pub fn to_bytes(&self) -> [u8; 5] {
        let [high, low] = self.altered_byte.to_be_bytes();
        [self.flags, self.socket_type, self.read_size, high, low]
    }

    fn parse(input: &[u8]) -> Option<(Self, &[u8])> {
        let (&[flags, socket_type, read_size, high, low], rest) = input.split_first_chunk()?;
        let altered_byte = u16::from_be_bytes([high, low]);
        Some((Self { flags, socket_type, read_size, altered_byte }, rest))
    }

    fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    fn config(&self, roles: &Roles) -> Config {
        let socket_type = SocketType::ALL[usize::from(self.socket_type) % SocketType::ALL.len()];
        let mut config = Config::new(socket_type);
        config.mechanism = roles[usize::from(self.has(Self::SERVER))].clone();
        let second = Duration::from_secs(1);
        config.heartbeat = Some(Heartbeat::new(second, 2 * second));
        if self.has(Self::TIGHT_LIMITS) {
            config.limits.message_size = if self.read_size.is_multiple_of(2) { 100 } else { 300 };
            config.limits.frames = 3;
            config.limits.handshake_size = 600;
        }
        config
    }

    /// Takes the side under test and a matching peer through the handshake.
    pub fn connect(&self, roles: &Roles) -> (Side, Side) {
        let config = self.config(roles);
        let fits = |peer: &SocketType| config.socket_type.accepts(*peer);
        let mut peer_config = Config::new(SocketType::ALL.into_iter().find(fits).unwrap());
        peer_config.mechanism = roles[usize::from(!self.has(Self::SERVER))].clone();
        let (mut ours, mut peer) = (Side::new(config, 1), Side::new(peer_config, 2));
        while ours.connection.has_transmit() || peer.connection.has_transmit() {
            ours.read(&peer.transmit());
            peer.read(&ours.transmit());
        }
        assert!(ours.outcome.peer.is_some() && peer.outcome.peer.is_some());
        (ours, peer)
    }
}

/// The body of each connection target.
pub fn connection(roles: &Roles, input: &[u8]) {
    match Setup::parse(input) {
        Some((setup, frames)) if setup.has(Setup::REAL_PEER) => {
            follows_the_model(&setup, roles, frames)
        }
        Some((setup, stream)) => ignores_how_reads_split(&setup, roles, stream),
        None => {}
    }
}

fn ignores_how_reads_split(setup: &Setup, roles: &Roles, stream: &[u8]) {
    let outcome = |read_size| {
        let mut side = Side::new(setup.config(roles), 1);
        side.refuses = setup.has(Setup::REFUSE);
        side.read_to_end(stream, read_size)
    };
    assert_eq!(outcome(usize::MAX), outcome(usize::from(setup.read_size) + 1));
}

fn follows_the_model(setup: &Setup, roles: &Roles, mut input: &[u8]) {
    let (mut frames, mut encoded) = (Vec::new(), Vec::new());
    while let Some((kind, body, rest)) = frame::split(input) {
        input = rest;
        // An empty command can be the start of a mislabelled one, which the model knows nothing of.
        if kind != Kind::Command || !body.is_empty() {
            frames.push((kind, body));
            frame::put(&mut encoded, kind, body);
        }
    }
    let config = setup.config(roles);
    let (expected, is_clean) = model(&frames, config.socket_type, config.limits);

    let (ours, mut peer) = setup.connect(roles);
    let mut stream = Vec::new();
    peer.connection.seal(&encoded, &mut stream);
    let may_alter = setup.has(Setup::ALTER) && ours.connection.is_encrypted();
    let altered = stream.get_mut(usize::from(setup.altered_byte)).filter(|_| may_alter);
    let is_altered = altered.map(|byte| *byte ^= 1 << (setup.flags >> 5)).is_some();

    let outcome = ours.read_to_end(&stream, usize::from(setup.read_size) + 1);
    if is_altered && outcome.error.is_some() {
        assert!(expected.starts_with(&outcome.messages));
    } else {
        assert_eq!(outcome.messages, expected);
        assert_eq!(outcome.error.is_none(), is_clean, "{:?}", outcome.error);
    }
}

/// The messages in `frames`, and whether the stream is free of faults.
fn model(frames: &[(Kind, &[u8])], ours: SocketType, limits: Limits) -> (Vec<Vec<Vec<u8>>>, bool) {
    let (mut messages, mut message) = (Vec::new(), Vec::new());
    for &(kind, body) in frames {
        match (kind, Command::parse(body)) {
            (Kind::Command, Ok(Command::Subscription(change))) if ours.is_publisher() => {
                if !message.is_empty() {
                    return (messages, false);
                }
                let marker = u8::from(matches!(change, Subscription::Subscribe(_)));
                messages.push(vec![[&[marker], change.prefix()].concat()]);
            }
            (Kind::Command, _) => {}
            _ => message.push(body.to_vec()),
        }
        let size: usize = message.iter().map(Vec::len).sum();
        if message.len() > limits.frames || size > limits.message_size {
            return (messages, false);
        }
        if kind == Kind::Last {
            messages.push(std::mem::take(&mut message));
        }
    }
    (messages, message.is_empty())
}
