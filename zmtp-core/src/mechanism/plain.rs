use std::fmt;

use nom::{Parser, combinator::all_consuming};
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use super::{Credentials, Next, Output, Step, Verdict, null::ExpectReady};
use crate::{
    Config, Error, PeerText,
    wire::{Metadata, short_string},
};

/// A PLAIN user name and password.
///
/// The password is compared in constant time, wiped on drop, and left out of `Debug`.
#[derive(Clone)]
pub struct Login {
    user: Box<[u8]>,
    /// A length byte, the password and zeros, so that comparing does not reveal the length.
    password: Box<Zeroizing<[u8; 256]>>,
}

/// A user name or a password does not fit in a PLAIN handshake.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("a PLAIN user name or password has at most 255 bytes")]
pub struct LoginTooLong;

impl Login {
    /// Checks that both parts fit.
    pub fn new(user: impl AsRef<[u8]>, password: impl AsRef<[u8]>) -> Result<Self, LoginTooLong> {
        let (user, password) = (user.as_ref(), password.as_ref());
        let (Ok(_), Ok(len)) = (u8::try_from(user.len()), u8::try_from(password.len())) else {
            return Err(LoginTooLong);
        };
        let mut padded = Box::new(Zeroizing::new([0; 256]));
        padded[0] = len;
        padded[1..=password.len()].copy_from_slice(password);
        Ok(Self { user: user.into(), password: padded })
    }

    /// The user name.
    pub fn user(&self) -> &[u8] {
        &self.user
    }

    /// The password. To check it against a known one, compare logins instead.
    pub fn password(&self) -> &[u8] {
        &self.password[1..=usize::from(self.password[0])]
    }
}

impl PartialEq for Login {
    fn eq(&self, other: &Self) -> bool {
        (self.user.ct_eq(&other.user) & self.password.ct_eq(&other.password[..])).into()
    }
}

impl Eq for Login {}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Login").field("user", &PeerText::from(self.user())).finish_non_exhaustive()
    }
}

pub(super) struct ExpectWelcome(pub(super) Login);

impl Step for ExpectWelcome {
    fn expects(&self) -> &'static str {
        "WELCOME"
    }

    fn open(&self, output: &mut Output<'_>) -> Result<(), Error> {
        let (user, password) = (self.0.user(), self.0.password());
        output.command("HELLO", &[&[user.len() as u8], user, &[password.len() as u8], password]);
        Ok(())
    }

    fn receive(self: Box<Self>, data: &[u8], output: &mut Output<'_>) -> Result<Next, Error> {
        if !data.is_empty() {
            return Err(Error::MalformedCommand("WELCOME"));
        }
        output.announce("INITIATE");
        Ok(Next::Expect(Box::new(ExpectReady)))
    }

    fn explain_close(&self, _: &Config) -> Error {
        Error::ClosedAfterLogin
    }
}

pub(super) struct ExpectHello;

impl Step for ExpectHello {
    fn expects(&self) -> &'static str {
        "HELLO"
    }

    fn receive(self: Box<Self>, data: &[u8], _: &mut Output<'_>) -> Result<Next, Error> {
        let fields = all_consuming((short_string, short_string));
        let (_, login) = fields
            .map_res(|(user, password)| Login::new(user, password))
            .parse(data)
            .map_err(|_| Error::MalformedCommand("HELLO"))?;
        Ok(Next::Authenticate(Credentials::Plain(login), self))
    }
}

impl Verdict for ExpectHello {
    fn admit(self: Box<Self>, output: &mut Output<'_>) -> Next {
        output.command("WELCOME", &[]);
        Next::Expect(Box::new(ExpectInitiate))
    }
}

struct ExpectInitiate;

impl Step for ExpectInitiate {
    fn expects(&self) -> &'static str {
        "INITIATE"
    }

    fn receive(self: Box<Self>, data: &[u8], output: &mut Output<'_>) -> Result<Next, Error> {
        let metadata = Metadata::parse(data)?;
        output.announce("READY");
        Ok(Next::Done(metadata, None))
    }
}
