//! Secrets stay out of `Debug`, errors, buffers and the wire.

use zmtp_core::{
    SocketType::*,
    mechanism::{Certificate, Login, Mechanism, SecretKey},
    pattern::Subscription,
    wire::Version,
};

use crate::support::*;

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

/// Text that is the same for two secrets cannot give away either, in any encoding.
#[test]
fn debug_does_not_depend_on_the_password() {
    let shown = |password: &str| {
        let client = Mechanism::PlainClient(Login::new("admin", password).unwrap());
        let mut link = Link::dealers(&[client.clone(), Mechanism::PlainServer]);
        link.client.feed(&link.server.transmit());
        let holding_hello = format!("{:?}", link.client.connection);
        link.settle().server.refuse();
        let Link { client: refused, server } = link.settle();
        let reported = (&server.credentials, &server.error, &refused.error);
        format!("{holding_hello} {:?} {reported:?}", config(Dealer, &client))
    };
    assert_eq!(shown("hunter2"), shown("correct horse"));
    assert!(shown("hunter2").contains("admin"));
}

#[test]
fn debug_shows_no_more_of_a_key_than_its_public_half() {
    let shown = |byte| {
        let key = SecretKey::from_bytes(&[byte; 32]);
        let public = key.public_key();
        let client = Mechanism::CurveClient { secret_key: key.clone(), server_key: public };
        let roles = [client, Mechanism::CurveServer(key.clone())];
        let mut link = Link::new(config(Dealer, &roles[0]), config(Dealer, &roles[1]));
        let in_handshake = format!("{:?}", link.settle().server.connection);
        let Link { client, server } = link.opened();
        let cut_short = key.expose_z85()[1..].parse::<SecretKey>().unwrap_err();
        let all = (
            config(Dealer, &roles[0]),
            &roles,
            Certificate::Secret(key),
            client.connection,
            server.credentials,
        );
        format!("{in_handshake} {all:?} {cut_short} {cut_short:?}").replace(&public.to_string(), "")
    };
    assert_eq!(shown(0x11), shown(0x22));
}

#[test]
fn a_password_is_wiped_from_the_input_buffer() {
    for hello in [&b"\x05admin\x07hunter2"[..], b"\x05admin\x07hunter2 and a stray tail"] {
        let mut server = Link::dealers(&plain()).server;
        let mut buffer = [greeting(Version::V3_1, "PLAIN"), command("HELLO", hello)].concat();
        let _ = server.connection.handle_input(&mut buffer, server.now);
        assert!(!contains(&buffer, b"hunter2"));
        assert!(!format!("{:?}", server.connection.poll_event().unwrap()).contains("hunter2"));
    }
}

#[test]
fn curve_shows_nothing_to_the_wire() {
    let (mut link, mut wire) = (Link::between(Sub, Pub, &curve()), Vec::new());
    link.settle_altered(|bytes| wire.extend(&*bytes)).server.admit();
    link.settle_altered(|bytes| wire.extend(&*bytes));
    link.client.connection.send_subscription(Subscription::Subscribe(b"a topic"));
    link.client.feed(&link.server.seal(&ping(0, b"a context")));
    link.settle_altered(|bytes| wire.extend(&*bytes));
    wire.extend(link.server.seal(&encode(["a body"])));
    assert_eq!(link.server.messages, [["\x01a topic"]]);

    let client_key = crate::forger::public(&CLIENT_SECRET);
    for hidden in [&b"Socket-Type"[..], b"a topic", b"a context", b"a body", &client_key] {
        assert!(!contains(&wire, hidden), "{}", hidden.escape_ascii());
    }
}

#[test]
#[should_panic(expected = "no key until the handshake is done")]
fn sealing_too_early_does_not_fall_back_to_clear_text() {
    let mut client = Link::dealers(&curve()).client;
    assert!(client.connection.is_encrypted());
    client.seal(&encode(["confidential"]));
}

#[test]
#[should_panic(expected = "only whole frames")]
fn sealing_half_a_frame_does_not_lose_it_in_silence() {
    Link::dealers(&curve()).opened().client.seal(b"\x00\x09half");
}
