//! The order in which sockets bind, connect and subscribe loses nothing.

use std::thread;

use zmtp_mio::{Event, Options, Pub, Push, SocketType, Sub};
use zmtp_tests::*;

use crate::Suite;

pub(crate) fn cases(suite: &mut Suite) {
    case!(suite, a_publisher_that_waits_loses_no_first_or_last_message, api in APIS, peer in BOTH, wire in WIRES);
    case!(suite, a_bound_subscriber_subscribes_without_a_call, api in APIS, peer in BOTH, wire in WIRES);
    case!(suite, a_message_waits_for_a_late_bind, api in APIS, peer in BOTH, wire in WIRES);
    case!(suite, an_endpoint_that_never_comes_up_swallows_nothing, transport in TRANSPORTS);
    case!(suite, ipv6_needs_no_option);
}

fn a_publisher_that_waits_loses_no_first_or_last_message(api: Api, peer: Peer, wire: Transport) {
    for _ in 0..200 {
        let (mut publisher, endpoint) = api.bound::<Pub>(wire.vacant(), Options::new());
        let reader = thread::spawn(move || {
            let mut subscriber = Party::new(peer, SocketType::Sub, "").connect(&endpoint);
            (0..1000).for_each(|n| assert_eq!(number(&subscriber.recv()), n));
        });
        publisher.wait_for_subscribers(1, PATIENCE).unwrap();
        (0..1000_u64).for_each(|n| publisher.send(n.to_be_bytes()).unwrap());
        publisher.close().unwrap();
        reader.join().unwrap();
    }
}

fn a_bound_subscriber_subscribes_without_a_call(api: Api, peer: Peer, wire: Transport) {
    let (mut subscriber, endpoint) = api.bound::<Sub>(wire.vacant(), Options::new());
    subscriber.subscribe("news").unwrap();
    let mut publisher = Party::new(peer, SocketType::XPub, "").connect(&endpoint);
    assert_eq!(publisher.recv(), b"\x01news");
    publisher.send("news at last");
    assert_eq!(&subscriber.recv_timeout(PATIENCE).unwrap()[0], b"news at last");
}

fn a_message_waits_for_a_late_bind(api: Api, peer: Peer, wire: Transport) {
    let endpoint = wire.vacant();
    let mut push = api.dialing::<Push>(&endpoint, Options::new());
    push.try_send("early").unwrap();
    let monitor = push.monitor();
    (0..4).for_each(|_| expect_event!(monitor, Event::Retrying { .. }));
    assert_eq!(Party::new(peer, SocketType::Pull, "").bind(&endpoint).recv(), b"early");
}

fn an_endpoint_that_never_comes_up_swallows_nothing(transport: Transport) {
    let context = context();
    let mut push = context.socket::<Push>().unwrap();
    let mut pull = context.socket::<zmtp_mio::Pull>().unwrap();
    // It takes connections, and never shakes hands.
    let mute = listener();
    push.connect(mute.local_addr().unwrap()).unwrap();
    push.connect(transport.vacant()).unwrap();
    push.connect(pull.bind(transport.vacant()).unwrap()).unwrap();
    (0..1000).for_each(|n| push.send(numbered(n, 16)).unwrap());
    push.close().unwrap();
    (0..1000).for_each(|n| assert_eq!(number(&pull.recv_timeout(PATIENCE).unwrap()[0]), n));
}

fn ipv6_needs_no_option() {
    let mut pull = context().socket::<zmtp_mio::Pull>().unwrap();
    let endpoint = pull.bind("tcp://[::1]:*").unwrap().to_string();
    assert!(endpoint.starts_with("tcp://[::1]:"));
    let libzmq = Party::libzmq(SocketType::Push, "", |socket| socket.set_ipv6(true));
    for push in [Party::new(Peer::Ours, SocketType::Push, ""), libzmq] {
        let mut push = push.connect(&endpoint);
        push.send("six");
        assert_eq!(&pull.recv_timeout(PATIENCE).unwrap()[0], b"six");
    }
}
