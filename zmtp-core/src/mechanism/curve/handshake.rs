//! HELLO, WELCOME, INITIATE and READY, which agree on a key between two transient key pairs.

use nom::{Parser, bytes::complete::take};
use subtle::ConstantTimeEq;

use super::{
    Cipher, PublicKey, SecretKey,
    cipher::Direction,
    crypto::{Nonce, SharedKey},
};
use crate::{
    Config, Error,
    mechanism::{Credentials, Next, Output, Step, Verdict},
    wire::Metadata,
};

const HELLO: &[u8; 16] = b"CurveZMQHELLO---";
const WELCOME: &[u8; 8] = b"WELCOME-";
const INITIATE: &[u8; 16] = b"CurveZMQINITIATE";
const VOUCH: &[u8; 8] = b"VOUCH---";
const READY: &[u8; 16] = b"CurveZMQREADY---";

const HELLO_COUNTER: u64 = 1;
const INITIATE_COUNTER: u64 = 2;
const READY_COUNTER: u64 = 1;

const VERSION: [u8; 2] = [1, 0];
const COOKIE_LEN: usize = 96;

type Random<'a> = &'a mut dyn FnMut(&mut [u8]);

pub(crate) fn client(
    secret_key: &SecretKey,
    server_key: PublicKey,
    random: Random<'_>,
) -> Box<dyn Step> {
    Box::new(ExpectWelcome {
        secret_key: secret_key.clone(),
        server_key,
        transient: SecretKey::from_random(&mut *random),
        vouch_nonce: draw(random),
    })
}

pub(crate) fn server(secret_key: &SecretKey, random: Random<'_>) -> Box<dyn Step> {
    Box::new(ExpectHello {
        secret_key: secret_key.clone(),
        transient: SecretKey::from_random(&mut *random),
        welcome_nonce: draw(random),
        // The cookie lets a server forget its transient key. This one keeps the key with the
        // connection, as libzmq does, so any unguessable bytes will do.
        cookie: draw(random),
    })
}

fn draw<const N: usize>(random: Random<'_>) -> [u8; N] {
    let mut bytes = [0; N];
    random(&mut bytes);
    bytes
}

fn array<const N: usize>(input: &[u8]) -> nom::IResult<&[u8], [u8; N], ()> {
    take(N).map_res(<[u8; N]>::try_from).parse(input)
}

/// Parses the fixed fields at the start of a command's data, and returns what follows them too.
fn fields<'a, T>(
    command: &'static str,
    data: &'a [u8],
    mut parser: impl Parser<&'a [u8], Output = T, Error = ()>,
) -> Result<(&'a [u8], T), Error> {
    parser.parse(data).map_err(|_| Error::MalformedCommand(command))
}

struct ExpectWelcome {
    secret_key: SecretKey,
    server_key: PublicKey,
    transient: SecretKey,
    vouch_nonce: [u8; 16],
}

impl Step for ExpectWelcome {
    fn expects(&self) -> &'static str {
        "WELCOME"
    }

    fn open(&self, output: &mut Output<'_>) -> Result<(), Error> {
        let key = SharedKey::agree(&self.server_key, &self.transient)?;
        let proof = key.seal(Nonce::counted(HELLO, HELLO_COUNTER), &[&[0; 64]]);
        let (transient, counter) = (self.transient.public_key(), HELLO_COUNTER.to_be_bytes());
        output.command("HELLO", &[&VERSION, &[0; 72], transient.as_bytes(), &counter, &proof]);
        Ok(())
    }

    fn receive(self: Box<Self>, data: &[u8], output: &mut Output<'_>) -> Result<Next, Error> {
        let (sealed, nonce) = fields("WELCOME", data, array)?;
        let welcome = SharedKey::agree(&self.server_key, &self.transient)?
            .open(Nonce::random(WELCOME, &nonce), sealed)
            .ok_or(Error::DecryptionFailed("WELCOME"))?;
        let (_, (server_transient, cookie)) =
            fields("WELCOME", &welcome, (array.map(PublicKey::from), array::<COOKIE_LEN>))?;

        let vouch = SharedKey::agree(&server_transient, &self.secret_key)?.seal(
            Nonce::random(VOUCH, &self.vouch_nonce),
            &[self.transient.public_key().as_bytes(), self.server_key.as_bytes()],
        );
        let key = SharedKey::agree(&server_transient, &self.transient)?;
        let (our_key, metadata) = (self.secret_key.public_key(), output.config.announcement());
        let sealed = key.seal(
            Nonce::counted(INITIATE, INITIATE_COUNTER),
            &[our_key.as_bytes(), &self.vouch_nonce, &vouch, &metadata],
        );
        output.command("INITIATE", &[&cookie, &INITIATE_COUNTER.to_be_bytes(), &sealed]);
        Ok(Next::Expect(Box::new(ExpectReady { key })))
    }

    fn explain_close(&self, _: &Config) -> Error {
        Error::ClosedAfterHello
    }
}

struct ExpectReady {
    key: SharedKey,
}

impl Step for ExpectReady {
    fn expects(&self) -> &'static str {
        "READY"
    }

    fn receive(self: Box<Self>, data: &[u8], _: &mut Output<'_>) -> Result<Next, Error> {
        let (sealed, counter) = fields("READY", data, array.map(u64::from_be_bytes))?;
        let metadata = self.key.open(Nonce::counted(READY, counter), sealed);
        let metadata = Metadata::parse(&metadata.ok_or(Error::DecryptionFailed("READY"))?)?;
        let cipher = Cipher {
            key: self.key,
            sending: Direction::from_client(INITIATE_COUNTER),
            receiving: Direction::from_server(counter),
        };
        Ok(Next::Done(metadata, Some(cipher)))
    }
}

struct ExpectHello {
    secret_key: SecretKey,
    transient: SecretKey,
    welcome_nonce: [u8; 16],
    cookie: [u8; COOKIE_LEN],
}

impl Step for ExpectHello {
    fn expects(&self) -> &'static str {
        "HELLO"
    }

    fn receive(self: Box<Self>, data: &[u8], output: &mut Output<'_>) -> Result<Next, Error> {
        let layout =
            (array, array::<72>, array.map(PublicKey::from), array.map(u64::from_be_bytes));
        let (proof, (version, _, client_transient, counter)) = fields("HELLO", data, layout)?;
        if version != VERSION || proof.len() != 80 {
            return Err(Error::MalformedCommand("HELLO"));
        }
        let key = SharedKey::agree(&client_transient, &self.secret_key)?;
        key.open(Nonce::counted(HELLO, counter), proof).ok_or(Error::WrongServerKey)?;
        let sealed = key.seal(
            Nonce::random(WELCOME, &self.welcome_nonce),
            &[self.transient.public_key().as_bytes(), &self.cookie],
        );
        output.command("WELCOME", &[&self.welcome_nonce, &sealed]);
        Ok(Next::Expect(Box::new(ExpectInitiate {
            our_key: self.secret_key.public_key(),
            transient: self.transient,
            client_transient,
            cookie: self.cookie,
        })))
    }
}

struct ExpectInitiate {
    our_key: PublicKey,
    transient: SecretKey,
    client_transient: PublicKey,
    cookie: [u8; COOKIE_LEN],
}

impl Step for ExpectInitiate {
    fn expects(&self) -> &'static str {
        "INITIATE"
    }

    fn receive(self: Box<Self>, data: &[u8], _: &mut Output<'_>) -> Result<Next, Error> {
        let (sealed, (cookie, counter)) =
            fields("INITIATE", data, (array::<COOKIE_LEN>, array.map(u64::from_be_bytes)))?;
        if !bool::from(cookie.ct_eq(&self.cookie)) {
            return Err(Error::WrongCookie);
        }
        let key = SharedKey::agree(&self.client_transient, &self.transient)?;
        let initiate = key
            .open(Nonce::counted(INITIATE, counter), sealed)
            .ok_or(Error::DecryptionFailed("INITIATE"))?;
        let (metadata, (client_key, nonce, vouch)) =
            fields("INITIATE", &initiate, (array.map(PublicKey::from), array, array::<80>))?;

        // libzmq checks only the first half, which lets one server pass a vouch on to another.
        let vouched = SharedKey::agree(&client_key, &self.transient)?
            .open(Nonce::random(VOUCH, &nonce), &vouch);
        if vouched != Some([*self.client_transient.as_bytes(), *self.our_key.as_bytes()].concat()) {
            return Err(Error::WrongVouch);
        }
        let cipher = Cipher {
            key,
            sending: Direction::from_server(READY_COUNTER),
            receiving: Direction::from_client(counter),
        };
        let verdict = AwaitVerdict { cipher, metadata: Metadata::parse(metadata)? };
        Ok(Next::Authenticate(Credentials::Curve(client_key), Box::new(verdict)))
    }
}

struct AwaitVerdict {
    cipher: Cipher,
    metadata: Metadata,
}

impl Verdict for AwaitVerdict {
    fn admit(self: Box<Self>, output: &mut Output<'_>) -> Next {
        let nonce = Nonce::counted(READY, READY_COUNTER);
        let sealed = self.cipher.key.seal(nonce, &[&output.config.announcement()]);
        output.command("READY", &[&READY_COUNTER.to_be_bytes(), &sealed]);
        Next::Done(self.metadata, Some(self.cipher))
    }
}
