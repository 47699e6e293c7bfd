//! From the first byte to the peer's metadata: the greeting, then the mechanism's commands.

use std::mem;

use zeroize::Zeroize;

use super::decoder::Cursor;
use crate::{
    Config, Error, SocketType,
    mechanism::{Cipher, Credentials, Next, Output, Step, Verdict},
    pattern::RoutingId,
    wire::{
        Command, Greeting, Metadata, Version,
        frame::{self, Header},
    },
};

/// What the handshake revealed about the peer.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PeerInfo {
    /// The version that it greeted with.
    pub version: Version,
    /// Its socket type, which like libzmq we allow it to leave out.
    pub socket_type: Option<SocketType>,
    /// The routing id that it announced, if we are a ROUTER. Other sockets ignore it.
    pub routing_id: Option<RoutingId>,
    /// All its properties.
    pub metadata: Metadata,
}

impl PeerInfo {
    /// Whether it has set [`Config::reading_reports`].
    pub fn wants_reading_reports(&self) -> bool {
        self.metadata.get(super::config::READING_REPORTS).is_some()
    }
}

pub(super) struct Handshake {
    stage: Stage,
    peer_version: Version,
    received: usize,
}

enum Stage {
    Greeting(Box<dyn Step>),
    Command(Box<dyn Step>),
    Verdict(Box<dyn Verdict>),
    Over,
}

pub(super) enum Progress {
    Waiting,
    Authenticate(Credentials),
    Done(PeerInfo, Option<Cipher>),
}

impl Handshake {
    pub(super) fn start(
        config: &Config,
        out: &mut Vec<u8>,
        random: &mut dyn FnMut(&mut [u8]),
    ) -> Self {
        let mechanism = &config.mechanism;
        let (name, as_server) = (mechanism.name().as_bytes(), mechanism.is_server());
        Greeting { version: Version::V3_1, mechanism: name, as_server }.emit(out);
        let stage = Stage::Greeting(mechanism.first_step(random));
        Self { stage, peer_version: Version::V3_0, received: 0 }
    }

    pub(super) fn receive(
        &mut self,
        cursor: &mut Cursor<'_>,
        mut output: Output<'_>,
    ) -> Result<Progress, Error> {
        let config = output.config;
        loop {
            let input = cursor.input();
            let len = match &self.stage {
                Stage::Greeting(_) => match Greeting::parse(input)? {
                    Some(greeting) => self.check_greeting(greeting, config)?,
                    None => return Ok(Progress::Waiting),
                },
                Stage::Command(_) => match Header::parse(input) {
                    Some(header) => header.body_len.saturating_add(header.len),
                    None => return Ok(Progress::Waiting),
                },
                Stage::Verdict(_) | Stage::Over => {
                    return self.check_size(input.len(), config).map(|()| Progress::Waiting);
                }
            };
            self.check_size(len, config)?;
            let Some(bytes) = input.get_mut(..len) else {
                return Ok(Progress::Waiting);
            };
            self.received += len;
            let next = match mem::replace(&mut self.stage, Stage::Over) {
                Stage::Greeting(step) => step.open(&mut output).map(|()| Next::Expect(step)),
                Stage::Command(step) => run_step(step, bytes, &mut output),
                Stage::Verdict(_) | Stage::Over => unreachable!("these stages read nothing"),
            };
            // A PLAIN password must not linger in the caller's buffer.
            bytes.zeroize();
            cursor.skip(len);
            match self.advance(next?, config)? {
                Progress::Waiting => {}
                progress => return Ok(progress),
            }
        }
    }

    pub(super) fn awaits_verdict(&self) -> bool {
        matches!(self.stage, Stage::Verdict(_))
    }

    pub(super) fn admit(&mut self, mut output: Output<'_>) -> Result<Progress, Error> {
        match mem::replace(&mut self.stage, Stage::Over) {
            Stage::Verdict(verdict) => self.advance(verdict.admit(&mut output), output.config),
            stage => {
                self.stage = stage;
                Ok(Progress::Waiting)
            }
        }
    }

    /// The likely reason for the peer to close the connection now.
    pub(super) fn explain_close(&self, config: &Config) -> Error {
        match &self.stage {
            Stage::Greeting(_) => Error::ClosedInGreeting,
            Stage::Command(step) => step.explain_close(config),
            Stage::Verdict(_) | Stage::Over => Error::ClosedByClient,
        }
    }

    fn check_greeting(&mut self, greeting: Greeting<'_>, config: &Config) -> Result<usize, Error> {
        let ours = config.mechanism.name();
        if greeting.mechanism != ours.as_bytes() {
            return Err(Error::MechanismMismatch { ours, theirs: greeting.mechanism.into() });
        }
        self.peer_version = greeting.version;
        Ok(Greeting::LEN)
    }

    fn check_size(&self, more: usize, config: &Config) -> Result<(), Error> {
        let limit = config.limits.handshake_size;
        if more > limit - self.received {
            return Err(Error::HandshakeTooLarge { limit });
        }
        Ok(())
    }

    fn advance(&mut self, next: Next, config: &Config) -> Result<Progress, Error> {
        Ok(match next {
            Next::Expect(step) => {
                self.stage = Stage::Command(step);
                Progress::Waiting
            }
            Next::Authenticate(credentials, verdict) => {
                self.stage = Stage::Verdict(verdict);
                Progress::Authenticate(credentials)
            }
            Next::Done(metadata, cipher) => {
                Progress::Done(self.identify(metadata, config)?, cipher)
            }
        })
    }

    fn identify(&self, metadata: Metadata, config: &Config) -> Result<PeerInfo, Error> {
        let ours = config.socket_type;
        let check_type = |name| match SocketType::from_name(name) {
            Some(theirs) if ours.accepts(theirs) => Ok(theirs),
            Some(theirs) => Err(Error::IncompatibleSocket { ours, theirs }),
            None => Err(Error::UnknownSocketType { ours, theirs: name.into() }),
        };
        let socket_type = metadata.get("Socket-Type").map(check_type).transpose()?;
        let is_used = |id: &&[u8]| ours == SocketType::Router && !id.is_empty();
        let announced = metadata.get("Identity").filter(is_used);
        let routing_id =
            announced.map(RoutingId::new).transpose().map_err(|_| Error::RoutingIdTooLong)?;
        Ok(PeerInfo { version: self.peer_version, socket_type, routing_id, metadata })
    }
}

/// Like libzmq, this takes any frame of the handshake for a command, whatever its flags.
fn run_step(step: Box<dyn Step>, frame: &[u8], output: &mut Output<'_>) -> Result<Next, Error> {
    let expected = step.expects();
    let (_, body, _) = frame::split(frame).ok_or(Error::MalformedCommand(expected))?;
    match Command::parse(body).map_err(|_| Error::MalformedCommand(expected))? {
        Command::Other { name, data } if name == expected.as_bytes() => step.receive(data, output),
        Command::Error { reason } => Err(Error::RefusedByPeer { reason: reason.into() }),
        other => Err(Error::UnexpectedCommand { expected, got: other.name().into() }),
    }
}
