//! A CURVE server, given the bytes of a client of ours with one thing wrong in them.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    thread,
};

use dryoc::classic::crypto_box::{crypto_box_easy, crypto_box_open_easy};
use zmtp_core::wire::frame::{self, Kind};
use zmtp_mio::{keys::SecretKey, *};
use zmtp_tests::*;

struct Server {
    ctx: Context,
    pull: Socket<Pull>,
    endpoint: Endpoint,
    key: SecretKey,
    client_key: SecretKey,
}

impl Server {
    fn start() -> Self {
        let (ctx, [key, client_key]) = (context(), [(); 2].map(|()| keys::generate().unwrap()));
        let security = Security::curve_server(key.clone(), Admit::keys([client_key.public_key()]));
        let (pull, endpoint) = ctx.bound(TCP, Options::new().security(security));
        Self { ctx, pull, endpoint, key, client_key }
    }

    fn client(&self, to: &Endpoint) -> Socket<Push> {
        let security = Security::curve_client(self.client_key.clone(), self.key.public_key());
        self.ctx.dialing(to, Options::new().security(security))
    }

    fn stream(&self) -> TcpStream {
        let stream = TcpStream::connect(("127.0.0.1", self.endpoint.port().unwrap())).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// Checks that the connection fails after `delivered`, and that the next client is served.
    fn rejects(mut self, error: ProtocolError, delivered: &[&str]) {
        assert_eq!(next_failure(&self.pull.monitor()), error);
        for body in delivered {
            assert_eq!(next(&mut self.pull), [body]);
        }
        let mut good = self.client(&self.endpoint);
        good.send("good").unwrap();
        assert_eq!(next(&mut self.pull), ["good"]);
        assert_eq!(self.pull.close().unwrap().discarded, 0);
    }
}

fn read(stream: &mut TcpStream, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    stream.read_exact(&mut bytes).unwrap();
    bytes
}

fn read_frame(stream: &mut TcpStream) -> Vec<u8> {
    let mut bytes = Vec::new();
    while frame::split(&bytes).is_none() {
        bytes.extend(read(stream, 1));
    }
    bytes
}

/// A client sends "one" and then "two" in two frames; the server gets what `alter` makes of them.
fn relayed(alter: impl FnOnce([Vec<u8>; 3]) -> Vec<Vec<u8>>) -> Server {
    let (server, relay) = (Server::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut client = server.client(&relay.local_addr().unwrap().into());
    client.send("one").unwrap();
    client.send_multipart(["t", "wo"]).unwrap();

    let (mut near, mut far) = (relay.accept().unwrap().0, server.stream());
    near.set_read_timeout(Some(PATIENCE)).unwrap();
    let (mut from, mut to) = (far.try_clone().unwrap(), near.try_clone().unwrap());
    let back = thread::spawn(move || io::copy(&mut from, &mut to));
    far.write_all(&read(&mut near, 64)).unwrap();
    for _command in ["HELLO", "INITIATE"] {
        far.write_all(&read_frame(&mut near)).unwrap();
    }
    let frames = [(); 3].map(|()| read_frame(&mut near));
    far.write_all(&alter(frames).concat()).unwrap();
    // Either fails if the server has reset the connection by now.
    let _ = (far.shutdown(Shutdown::Write), back.join().unwrap());
    drop(near);
    server
}

#[test]
fn the_relay_itself_changes_nothing() {
    let mut server = relayed(Vec::from);
    assert_eq!(next(&mut server.pull), ["one"]);
    assert_eq!(next(&mut server.pull), ["t", "wo"]);
}

#[test]
fn a_replayed_message() {
    relayed(|[a, b, c]| vec![a.clone(), a, b, c]).rejects(ProtocolError::OutOfSequence, &["one"]);
}

#[test]
fn reordered_messages() {
    relayed(|[a, b, c]| vec![b, c, a]).rejects(ProtocolError::OutOfSequence, &[]);
}

#[test]
fn a_removed_frame() {
    relayed(|[a, _, c]| vec![a, c]).rejects(ProtocolError::OutOfSequence, &["one"]);
}

#[test]
fn an_altered_message() {
    let server = relayed(|[a, b, mut c]| {
        *c.last_mut().unwrap() ^= 1;
        vec![a, b, c]
    });
    server.rejects(ProtocolError::DecryptionFailed("MESSAGE"), &["one"]);
}

#[test]
fn a_shortened_frame() {
    let server = relayed(|[mut a, b, c]| {
        a.pop();
        a[1] -= 1;
        vec![a, b, c]
    });
    server.rejects(ProtocolError::DecryptionFailed("MESSAGE"), &[]);
}

#[test]
fn a_message_without_its_last_frame() {
    relayed(|[a, b, _]| vec![a, b]).rejects(ProtocolError::Truncated, &["one"]);
}

#[test]
fn a_clear_text_frame() {
    for clear in [&b"\x00\x05clear"[..], b"\x04\x07\x04PING\0\0"] {
        relayed(|[a, b, c]| vec![clear.into(), a, b, c])
            .rejects(ProtocolError::ClearTextFrame, &[]);
    }
}

/// The client claims a known public key without having its secret. The layout is RFC 26's.
#[test]
fn a_wrong_vouch() {
    let (server, transient) = (Server::start(), keys::generate().unwrap());
    let (server_key, transient_key) = (server.key.public_key(), transient.public_key());
    let nonce = |prefix: &str, suffix: &[u8]| -> [u8; 24] {
        [prefix.as_bytes(), suffix].concat().try_into().unwrap()
    };
    let seal = |prefix, suffix: &[u8], to: &[u8; 32], text: &[u8]| {
        let (mut sealed, nonce) = (vec![0; text.len() + 16], nonce(prefix, suffix));
        crypto_box_easy(&mut sealed, text, &nonce, to, transient.expose_bytes()).unwrap();
        [suffix, &sealed].concat()
    };
    let command = |parts: &[&[u8]]| {
        let mut bytes = Vec::new();
        frame::put(&mut bytes, Kind::Command, &parts.concat());
        bytes
    };

    let mut stream = server.stream();
    let greeting = read(&mut stream, 64);
    let proof = seal("CurveZMQHELLO---", &1u64.to_be_bytes(), server_key.as_bytes(), &[0; 64]);
    let hello = command(&[b"\x05HELLO\x01\0", &[0; 72], transient_key.as_bytes(), &proof]);
    stream.write_all(&[greeting, hello].concat()).unwrap();

    let (welcome, mut opened) = (read_frame(&mut stream), [0; 128]);
    let (nonce, from) = (nonce("WELCOME-", &welcome[10..26]), server_key.as_bytes());
    crypto_box_open_easy(&mut opened, &welcome[26..], &nonce, from, transient.expose_bytes())
        .unwrap();
    let (server_transient, cookie) = opened.split_first_chunk().unwrap();

    let vouched = [*transient_key.as_bytes(), *server_key.as_bytes()].concat();
    let vouch = seal("VOUCH---", &[7; 16], server_transient, &vouched);
    let claim = [&server.client_key.public_key().as_bytes()[..], &vouch].concat();
    let sealed = seal("CurveZMQINITIATE", &2u64.to_be_bytes(), server_transient, &claim);
    stream.write_all(&command(&[b"\x08INITIATE", cookie, &sealed])).unwrap();
    server.rejects(ProtocolError::WrongVouch, &[]);
}
