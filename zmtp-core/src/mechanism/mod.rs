//! The security mechanisms: NULL (RFC 37), PLAIN (RFC 24) and CURVE (RFC 25 and 26).

#[cfg(feature = "curve")]
mod curve;
mod null;
mod plain;

#[cfg(feature = "curve")]
pub(crate) use curve::Cipher;
#[cfg(feature = "curve")]
pub use curve::{Certificate, KeyError, PublicKey, SecretKey};
#[cfg(not(feature = "curve"))]
pub(crate) use null::Cipher;
pub use plain::{Login, LoginTooLong};

use crate::{
    Config, Error,
    wire::{self, Metadata},
};

/// A mechanism, with our role in it. Both sides must use the same one: there is no fall-back.
///
/// A server raises [`Event::Authenticate`](crate::Event::Authenticate) for each client.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub enum Mechanism {
    /// No authentication and no encryption.
    #[default]
    Null,
    /// Logs in with a password, which is sent in the clear.
    PlainClient(Login),
    /// Asks each client for a password.
    PlainServer,
    /// Encrypts, and proves our key to a server whose key we know.
    #[cfg(feature = "curve")]
    CurveClient {
        /// Our long-term key.
        secret_key: SecretKey,
        /// The server's long-term key.
        server_key: PublicKey,
    },
    /// Encrypts, and asks each client to prove its key.
    #[cfg(feature = "curve")]
    CurveServer(SecretKey),
}

/// What a client has shown to a server.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Credentials {
    /// A user name and a password.
    Plain(Login),
    /// A long-term key, whose secret half the client has proved to hold.
    #[cfg(feature = "curve")]
    Curve(PublicKey),
}

impl Mechanism {
    /// The name in the greeting.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Null => "NULL",
            Self::PlainClient(_) | Self::PlainServer => "PLAIN",
            #[cfg(feature = "curve")]
            Self::CurveClient { .. } | Self::CurveServer(_) => "CURVE",
        }
    }

    /// Whether messages are encrypted.
    #[inline]
    pub fn encrypts(&self) -> bool {
        !matches!(self, Self::Null | Self::PlainClient(_) | Self::PlainServer)
    }

    pub(crate) fn is_server(&self) -> bool {
        match self {
            Self::PlainServer => true,
            #[cfg(feature = "curve")]
            Self::CurveServer(_) => true,
            _ => false,
        }
    }

    #[cfg_attr(not(feature = "curve"), expect(unused_variables))]
    pub(crate) fn first_step(&self, random: &mut dyn FnMut(&mut [u8])) -> Box<dyn Step> {
        match self {
            Self::Null => Box::new(null::ExpectReady),
            Self::PlainClient(login) => Box::new(plain::ExpectWelcome(login.clone())),
            Self::PlainServer => Box::new(plain::ExpectHello),
            #[cfg(feature = "curve")]
            Self::CurveClient { secret_key, server_key } => {
                curve::client(secret_key, *server_key, random)
            }
            #[cfg(feature = "curve")]
            Self::CurveServer(secret_key) => curve::server(secret_key, random),
        }
    }
}

/// One step of a handshake, named for the command that must come next.
pub(crate) trait Step: Send + Sync {
    fn expects(&self) -> &'static str;

    /// Called on a mechanism's first step, once the greetings agree.
    fn open(&self, _output: &mut Output<'_>) -> Result<(), Error> {
        Ok(())
    }

    fn receive(self: Box<Self>, data: &[u8], output: &mut Output<'_>) -> Result<Next, Error>;

    /// What it most likely means if the peer hangs up at this step.
    fn explain_close(&self, config: &Config) -> Error {
        // Only a peer that owes us READY has seen our socket type.
        match self.expects() {
            "READY" => Error::ClosedInHandshake { ours: config.socket_type },
            _ => Error::ClosedByClient,
        }
    }
}

/// A server that waits to hear whether its client may come in.
pub(crate) trait Verdict: Send + Sync {
    fn admit(self: Box<Self>, output: &mut Output<'_>) -> Next;
}

pub(crate) enum Next {
    Expect(Box<dyn Step>),
    Authenticate(Credentials, Box<dyn Verdict>),
    Done(Metadata, Option<Cipher>),
}

/// Where a step writes its commands.
pub(crate) struct Output<'a> {
    pub(crate) config: &'a Config,
    pub(crate) bytes: &'a mut Vec<u8>,
}

impl Output<'_> {
    fn command(&mut self, name: &str, parts: &[&[u8]]) {
        wire::put_command(self.bytes, name.as_bytes(), parts);
    }

    /// Writes a command whose data is our metadata.
    fn announce(&mut self, name: &str) {
        self.command(name, &[&self.config.announcement()]);
    }
}
