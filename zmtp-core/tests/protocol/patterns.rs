//! Subscriptions, envelopes and routing ids.

use zmtp_core::{
    Limits, Message,
    pattern::{
        Envelope, InvalidRoutingId, Requests, RoutingId, RoutingTable, Subscribers,
        Subscription::{self, Cancel, Subscribe},
        Subscriptions, Verbosity,
    },
};

#[test]
fn only_a_frame_that_starts_with_0_or_1_is_a_subscription() {
    assert_eq!(Subscription::from_frame(b"\x01a"), Some(Subscribe(b"a")));
    assert_eq!(Subscription::from_frame(b"\x00"), Some(Cancel(b"")));
    assert_eq!(Subscription::from_frame(b"\x02a"), None);
    assert_eq!(Subscription::from_frame(b""), None);
}

#[test]
fn a_subscriber_sends_every_subscribe_and_only_the_last_cancel() {
    let mut own = Subscriptions::default();
    for (change, is_sent, replayed) in [
        (Cancel(b"a"), false, 0),
        (Subscribe(b"a"), true, 1),
        (Subscribe(b"a"), true, 1),
        (Cancel(b"ab"), false, 1),
        (Cancel(b"a"), false, 1),
        (Cancel(b"a"), true, 0),
        (Cancel(b"a"), false, 0),
    ] {
        assert_eq!(own.apply(change), is_sent);
        assert_eq!(own.prefixes().collect::<Vec<_>>(), vec![b"a"; replayed]);
        assert_eq!(own.matches(b"abc"), replayed == 1);
        assert!(!own.matches(b""));
    }
}

#[test]
fn an_xpub_shows_what_libzmq_shows() {
    let levels = [Verbosity::Distinct, Verbosity::Subscribes, Verbosity::All];
    let mut table = Subscribers::default();
    for (peer, subscription, shown) in [
        (1, Subscribe(b"a"), [true, true, true]),
        (1, Subscribe(b"a"), [false, true, true]),
        (2, Subscribe(b"a"), [false, true, true]),
        (1, Cancel(b"a"), [false, false, true]),
        (1, Cancel(b"a"), [false, false, true]),
        (2, Cancel(b"a"), [true, true, true]),
    ] {
        let change = table.apply(peer, subscription, &Limits::default()).unwrap();
        assert_eq!(levels.map(|level| level.shows(subscription, change)), shown);
    }
    assert_eq!(table.count(), 0);
}

#[test]
fn an_envelope_runs_through_the_first_empty_frame() {
    for (frames, envelope_len) in [
        (&["", "body"][..], Some(1)),
        (&["", ""], Some(1)),
        (&["hop", "hop", "", "body", "", "more"], Some(3)),
        (&["body"], None),
        (&["hop", "body"], None),
        (&["hop", ""], None),
        (&[""], None),
    ] {
        let message = Message::from_iter(frames);
        let halves = Envelope::split(message.as_ref())
            .map(|(envelope, body)| [envelope.frames().collect(), Message::from(body)]);
        let expected =
            envelope_len.map(|len| [&frames[..len], &frames[len..]].map(Message::from_iter));
        assert_eq!(halves, expected);
    }
}

#[test]
fn a_numbered_request_takes_only_its_own_reply() {
    let reply_to_next = |requests: &mut Requests| -> Message {
        requests.start_next().frames().chain([&b"reply"[..]]).collect()
    };
    let mut requests = Requests::default();
    let unnumbered = reply_to_next(&mut requests);
    assert_eq!(unnumbered, ["", "reply"]);
    assert!(requests.is_reply(unnumbered.as_ref()));
    assert!(!requests.is_reply(Message::from_iter(["reply"]).as_ref()));

    requests.number();
    let stale = reply_to_next(&mut requests);
    requests.number();
    let current = reply_to_next(&mut requests);
    let taken = [unnumbered, stale, current].map(|reply| requests.is_reply(reply.as_ref()));
    assert_eq!(taken, [false, false, true]);
}

#[test]
fn a_routing_id_has_1_to_255_bytes_and_prints_safely() {
    assert_eq!(RoutingId::new(""), Err(InvalidRoutingId));
    assert_eq!(RoutingId::new([0; 256]), Err(InvalidRoutingId));
    assert_eq!(RoutingId::new([0; 255]).unwrap().as_ref(), [0; 255]);
    assert_eq!(RoutingId::new("a\n\0").unwrap().to_string(), r"a\n\x00");
}

#[test]
fn a_newcomer_takes_over_an_announced_id_and_keeps_it() {
    let mut table = RoutingTable::default();
    let id = table.assign("old", RoutingId::new("a").ok());
    assert_eq!(table.assign("new", Some(id.clone())), id);
    table.release("old", &id);
    assert_eq!(table.get(b"a"), Some("new"));
    table.release("new", &id);
    assert_eq!(table.get(b"a"), None);
}

#[test]
fn a_generated_id_neither_takes_nor_is_taken() {
    let mut table = RoutingTable::default();
    table.assign("named", RoutingId::new([0, 0, 0, 0, 1]).ok());
    let generated = table.assign("anonymous", None);
    assert_eq!(generated.as_ref(), [0, 0, 0, 0, 2]);
    let consolation = table.assign("guesser", Some(generated.clone()));
    assert_eq!(table.get(&[0, 0, 0, 0, 1]), Some("named"));
    assert_eq!(table.get(generated.as_ref()), Some("anonymous"));
    assert_eq!(table.get(consolation.as_ref()), Some("guesser"));
}
