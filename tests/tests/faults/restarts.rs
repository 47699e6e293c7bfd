//! Whatever is killed and comes back is served again.

use std::{collections::HashSet, time::Duration};

use zmtp_mio::{Endpoint, Error, Event, Options, Pull, Push, Reason, SocketType, Sub};
use zmtp_tests::{conversation::PAIRINGS, *};

use crate::{Suite, gauges};

pub(crate) fn cases(suite: &mut Suite) {
    case!(suite, two_prefixes_resume_ten_times, api in APIS, peer in BOTH, wire in WIRES);
    case!(suite, five_thousand_prefixes_resume, api in APIS, peer in BOTH, wire in WIRES);
    case!(suite, every_pair_survives_a_restart_of_the_binding_side, api in APIS, peer in BOTH, wire in WIRES);
    case!(suite, every_pair_survives_a_restart_of_the_connecting_side, api in APIS, peer in BOTH, wire in WIRES);
    case!(suite, an_unread_monitor_costs_nothing_more, wire in WIRES);
    case!(suite, a_server_that_spoke_nonsense_is_tried_again);
    case!(suite, an_only_attempt_that_is_refused_ends_the_endpoint, api in APIS, wire in WIRES);
    case!(suite, an_only_connection_is_not_made_again, api in APIS, transport in TRANSPORTS);
    case!(suite, retries_stay_quick_while_nothing_listens, wire in WIRES);
}

fn resume_prefixes(api: Api, peer: Peer, wire: Transport, prefixes: usize, restarts: usize) {
    let endpoint = wire.vacant();
    let mut subscriber = api.dialing::<Sub>(&endpoint, eager());
    (0..prefixes).for_each(|n| subscriber.subscribe(format!("{n}/")).unwrap());
    for life in 0..=restarts {
        let _publisher =
            Process::party("topics", peer, SocketType::XPub, &life.to_string(), &endpoint);
        let mut missing: HashSet<_> =
            (0..prefixes).map(|n| format!("{n}/{life}").into_bytes()).collect();
        while !missing.is_empty() {
            assert!(missing.remove(&subscriber.recv_timeout(PATIENCE).unwrap()[0]));
        }
    }
}

fn two_prefixes_resume_ten_times(api: Api, peer: Peer, wire: Transport) {
    resume_prefixes(api, peer, wire, 2, 10);
}

fn five_thousand_prefixes_resume(api: Api, peer: Peer, wire: Transport) {
    resume_prefixes(api, peer, wire, 5000, 1);
}

fn restart_every_pair(
    api: Api,
    peer: Peer,
    wire: Transport,
    attach: fn(Party, &Endpoint) -> Party,
    start: fn(Peer, SocketType, &str, &Endpoint) -> Process,
) {
    for (near_type, far_type) in PAIRINGS.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]) {
        let options = match (near_type, far_type) {
            // One of the two has to speak first.
            (SocketType::Router, SocketType::Router) => eager().welcome("near"),
            _ => eager(),
        };
        let endpoint = wire.vacant();
        let mut near = attach(Party::ours(api, near_type, "near", options), &endpoint);
        for life in ["first", "second"] {
            start(peer, far_type, life, &endpoint).converse(life, far_type, &mut near);
        }
    }
}

fn every_pair_survives_a_restart_of_the_binding_side(api: Api, peer: Peer, wire: Transport) {
    restart_every_pair(api, peer, wire, |party, to| party.connect(to), Process::server);
}

fn every_pair_survives_a_restart_of_the_connecting_side(api: Api, peer: Peer, wire: Transport) {
    restart_every_pair(api, peer, wire, |party, at| party.bind(at), Process::client);
}

fn an_unread_monitor_costs_nothing_more(wire: Transport) {
    let (endpoint, options) = (wire.vacant(), Options::new().reconnect(ms(1), ms(1)));
    let mut near = Party::ours(Api::Blocking, SocketType::Sub, "near", options).connect(&endpoint);
    let (unread, read) = (near.monitor(), near.monitor());
    let retry = |times| (0..times).for_each(|_| expect_event!(read, Event::Retrying { .. }));
    retry(1100);
    let before = gauges::memory();
    retry(2000);
    falls_to("bytes more after 2,000 retries", 16 * KIB, || {
        gauges::memory().saturating_sub(before)
    });
    Process::server(Peer::Libzmq, SocketType::Pub, "far", &endpoint).converse(
        "far",
        SocketType::Pub,
        &mut near,
    );
    assert!(matches!(unread.recv(), Ok(Event::Overflowed { missed: 2000.. })));
}

fn a_server_that_spoke_nonsense_is_tried_again() {
    let listener = listener();
    let endpoint = Endpoint::from(listener.local_addr().unwrap());
    let mut pull = Party::new(Peer::Ours, SocketType::Pull, "").connect(&endpoint);
    let (monitor, accept) = (pull.monitor(), || Raw::new(listener.accept().unwrap().0));
    for nonsense in [
        b"HTTP/1.1 400 Bad Request\r\n\r\n".to_vec(),
        raw::handshake("PUB"),
        [raw::greeting(), raw::command("ERROR", b"\x03400")].concat(),
    ] {
        let mut server = accept();
        server.write(&nonsense);
        expect_event!(monitor, Event::Retrying { reason: Reason::Protocol(_), .. });
    }
    let mut server = accept().shake_hands("PUSH");
    server.write(&raw::message(&[b"at last"]));
    assert_eq!(pull.recv(), b"at last");
}

fn once() -> Options {
    Options::new().reconnect(Duration::MAX, Duration::MAX)
}

fn an_only_attempt_that_is_refused_ends_the_endpoint(api: Api, wire: Transport) {
    let vacant = wire.vacant();
    let mut push = api.dialing::<Push>(&vacant, once());
    expect_event!(push.monitor(), Event::GaveUp { endpoint, reason: Reason::Io(_) } if *endpoint == vacant);
    assert_is!(push.try_send("for nobody"), Err(Error::WouldBlock));
    assert_is!(push.disconnect(&vacant), Err(Error::UnknownEndpoint(_)));

    let mut pull = Party::new(Peer::Ours, SocketType::Pull, "").bind(&vacant);
    push.connect(&vacant).unwrap();
    push.send_timeout("again", PATIENCE).unwrap();
    assert_eq!(pull.recv(), b"again");
}

fn an_only_connection_is_not_made_again(api: Api, transport: Transport) {
    let at = transport.vacant();
    let (mut pull, mut push) = api.joined_with::<Pull, Push>(&at, Options::new(), once());
    let monitor = push.monitor();
    pull.unbind(&at).unwrap();
    expect_event!(monitor, Event::GaveUp { endpoint, .. } if *endpoint == at);
    pull.bind(&at).unwrap();
    assert_is!(push.wait_for_peers(1, BRIEFLY), Err(Error::TimedOut));
    push.connect(&at).unwrap();
    push.wait_for_peers(1, PATIENCE).unwrap();
}

/// Each transport has its own error for that.
fn retries_stay_quick_while_nothing_listens(wire: Transport) {
    let subscriber = context().dialing::<Sub>(wire.vacant(), Options::new());
    let monitor = subscriber.monitor();
    for _ in 0..5 {
        let delay = expect_event!(monitor, Event::Retrying { delay, .. } => *delay);
        assert!(delay <= ms(200), "{delay:?}");
    }
}
