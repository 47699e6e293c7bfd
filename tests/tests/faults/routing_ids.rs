//! Two connections with one routing id.

use std::{collections::HashSet, fs, net::SocketAddr, time::Duration};

use zmtp_mio::{Dealer, Endpoint, Event, Monitor, Options, Reason, Router, SocketType};
use zmtp_tests::*;

use crate::Suite;

pub(crate) fn cases(suite: &mut Suite) {
    case!(suite, a_new_dealer_takes_over_from_a_frozen_one, api in APIS, peer in BOTH, wire in WIRES);
    case!(suite, a_takeover_keeps_what_the_old_dealer_had_sent, api in APIS, wire in WIRES);
    case!(suite, of_two_live_clients_one_waits_until_the_other_leaves, api in APIS, peer in BOTH);
    case!(suite, a_dealer_and_a_router_may_connect_to_each_other, api in APIS, peer in BOTH);
}

fn a_new_dealer_takes_over_from_a_frozen_one(api: Api, peer: Peer, wire: Transport) {
    let endpoint = wire.vacant();
    let mut router = Party::ours(api, SocketType::Router, "router", eager()).bind(&endpoint);
    let old = Process::client(peer, SocketType::Dealer, "a", &endpoint);
    old.converse("a", SocketType::Dealer, &mut router);
    old.freeze();
    let monitor = router.monitor();
    Process::client(peer, SocketType::Dealer, "a", &endpoint).converse(
        "a",
        SocketType::Dealer,
        &mut router,
    );
    expect_event!(monitor, Event::PeerSetAside { reason: Reason::Replaced, .. });
}

fn a_takeover_keeps_what_the_old_dealer_had_sent(api: Api, wire: Transport) {
    let (mut router, endpoint) = api.bound::<Router>(wire.vacant(), Options::new().queue_limit(1));
    let monitor = router.monitor();
    let join = || {
        let options = Options::new().routing_id("a".parse().unwrap());
        let dealer =
            api.dialing::<Dealer>(&endpoint, options.reconnect(Duration::MAX, Duration::MAX));
        expect_event!(monitor, Event::HandshakeDone { .. });
        dealer
    };
    let mut old = join();
    for n in 0..20 {
        old.send(numbered(n, KIB)).unwrap();
        old.flush().unwrap();
    }
    if let Transport::Tcp = wire {
        await_arrival(&endpoint);
    }
    // It stays connected, with its messages in the kernel of a router that is not reading.
    let mut new = join();
    new.send(numbered(20, KIB)).unwrap();
    (0..21).for_each(|n| assert_eq!(number(&router.recv_from(PATIENCE).unwrap().1[0]), n));
    router.send_to(&"a".parse().unwrap(), "hello").unwrap();
    assert_eq!(&new.recv_timeout(PATIENCE).unwrap()[0], b"hello");
}

/// Waits until what was written to `endpoint` has arrived. TCP may hold it back until earlier bytes
/// are acknowledged, and a break would then lose it.
fn await_arrival(endpoint: &Endpoint) {
    let SocketAddr::V4(address) = address(endpoint) else { panic!("{endpoint} is not IPv4") };
    let ip = u32::from_ne_bytes(address.ip().octets());
    let remote = format!("{ip:08X}:{:04X}", address.port());
    let is_emptied = |row: &str| {
        let fields: Vec<_> = row.split_whitespace().collect();
        // The remote address, the state "established", and the length of the send queue.
        fields[2] == remote && fields[3] == "01" && fields[4].starts_with("00000000:")
    };
    eventually(|| fs::read_to_string("/proc/net/tcp").unwrap().lines().any(is_emptied));
}

#[track_caller]
fn assert_undisturbed(monitor: &Monitor) {
    for event in pending(monitor) {
        assert!(
            ending(&event).is_none() && !matches!(event, Event::PeerSetAside { .. }),
            "{event}"
        );
    }
}

/// Both would reconnect within milliseconds, and take the id back, if they were cut off.
fn of_two_live_clients_one_waits_until_the_other_leaves(api: Api, peer: Peer) {
    let endpoint = Transport::Tcp.vacant();
    let mut router = Party::ours(api, SocketType::Router, "", Options::new()).bind(&endpoint);
    let monitor = router.monitor();
    let join = || Party::new(peer, SocketType::Dealer, "a").connect(&endpoint);
    let mut loser = join();
    expect_event!(monitor, Event::HandshakeDone { .. });
    let mut winner = join();
    expect_event!(monitor, Event::PeerSetAside { reason: Reason::Replaced, .. });

    loser.send("from the loser");
    for n in 0..100 {
        winner.send(numbered(n, 8));
        router.socket.echo();
        assert_eq!(winner.recv(), numbered(n, 8));
        assert_eq!(loser.recv_timeout(ms(2)), None);
    }
    assert_undisturbed(&monitor);

    drop(winner);
    expect_event!(monitor, Event::PeerReinstated { .. });
    router.socket.echo();
    assert_eq!(loser.recv(), b"from the loser");
}

fn a_dealer_and_a_router_may_connect_to_each_other(api: Api, peer: Peer) {
    const COUNT: u64 = 3000;
    let [here, there] = [(); 2].map(|()| Transport::Tcp.vacant());
    let router = Party::ours(api, SocketType::Router, "", eager()).bind(&here);
    let monitor = router.monitor();
    let mut dealer = Party::new(peer, SocketType::Dealer, "a").bind(&there).connect(&here);
    let mut router = router.connect(&there);
    (0..2).for_each(|_| expect_event!(monitor, Event::HandshakeDone { .. }));

    // The requests take both connections, so they have no one order.
    let mut answered = HashSet::new();
    for first in (0..COUNT).step_by(100) {
        (first..first + 100).for_each(|n| dealer.send(numbered(n, 100)));
        (0..100).for_each(|_| drop(router.socket.echo()));
        (0..100).for_each(|_| assert!(answered.insert(number(&dealer.recv()))));
    }
    assert_undisturbed(&monitor);
}
