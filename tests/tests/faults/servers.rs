//! One client of a ROUTER, REP or proxy cannot spoil it for the others.

use std::{fs, net::SocketAddr, thread, time::Duration};

use zmtp_mio::{
    Dealer, Endpoint, Error, Event, Message, Monitor, Options, Reason, Rep, Router, SocketType,
    proxy,
};
use zmtp_tests::*;

use crate::Suite;

#[derive(Debug, Clone, Copy)]
enum Server {
    Rep,
    Router,
    Proxy,
}

const SERVERS: [Server; 3] = [Server::Rep, Server::Router, Server::Proxy];

pub(crate) fn cases(suite: &mut Suite) {
    case!(suite, a_new_dealer_takes_over_from_a_frozen_one, api in APIS, peer in BOTH, wire in WIRES);
    case!(suite, a_takeover_keeps_what_the_old_dealer_had_sent, api in APIS, wire in WIRES);
    case!(suite, the_others_are_served_while_a_client_is_frozen, api in APIS, server in SERVERS, peer in BOTH);
    case!(suite, the_others_are_served_when_clients_leave, api in APIS, server in SERVERS, peer in BOTH);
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
    expect_event!(monitor, Event::Disconnected { reason: Reason::Replaced, .. });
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

static PADDING: [u8; 64 * KIB] = [0; 64 * KIB];

impl Server {
    /// Answers each request with a large frame and the request itself. `proxy` is always blocking.
    fn start(self, api: Api) -> (Endpoint, Monitor) {
        let (at, options) = (Transport::Tcp.vacant(), Options::new().stall_timeout(ms(500)));
        match self {
            Self::Rep => {
                let (mut rep, endpoint) = api.bound::<Rep>(at, options);
                let monitor = rep.monitor();
                let answer = |request: &Message| vec![PADDING.into(), request[0].into()];
                thread::spawn(move || while rep.serve(Duration::MAX, answer).is_ok() {});
                (endpoint, monitor)
            }
            Self::Router => {
                let (mut router, endpoint) = api.bound::<Router>(at, options);
                let monitor = router.monitor();
                thread::spawn(move || {
                    while let Ok((id, request)) = router.recv_from(Duration::MAX) {
                        let sent = router.send_multipart_to(&id, [&[], &PADDING[..], &request[1]]);
                        assert_is!(sent, Ok(()) | Err(Error::UnknownPeer(_)));
                    }
                });
                (endpoint, monitor)
            }
            Self::Proxy => {
                let (mut router, endpoint) = context().bound::<Router>(at, options);
                let monitor = router.monitor();
                let mut dealer =
                    context().dialing::<Dealer>(Self::Rep.start(api).0, Options::new());
                thread::spawn(move || proxy(&mut router, &mut dealer, None).unwrap());
                (endpoint, monitor)
            }
        }
    }
}

/// A client that asks for far more than its queue holds, and reads none of it.
fn greedy(endpoint: &Endpoint) -> Raw {
    let mut client = Raw::join(endpoint, "DEALER");
    client.write(&raw::message(&[b"", b"more"]).repeat(400));
    client
}

fn ask(client: &mut Party, times: u64) {
    for n in 0..times {
        client.send(numbered(n, 8));
        assert_eq!(number(&client.recv()), n);
    }
}

fn the_others_are_served_while_a_client_is_frozen(api: Api, server: Server, peer: Peer) {
    let (endpoint, monitor) = server.start(api);
    let mut client = Party::new(peer, SocketType::Req, "").connect(&endpoint);
    ask(&mut client, 1);
    let _frozen = greedy(&endpoint);
    while !pending(&monitor).any(|event| matches!(event, Event::PeerPassedOver { .. })) {
        ask(&mut client, 1);
    }
    ask(&mut client, 100);
    ask(&mut Party::new(peer, SocketType::Req, "").connect(&endpoint), 10);
}

fn the_others_are_served_when_clients_leave(api: Api, server: Server, peer: Peer) {
    let (endpoint, monitor) = server.start(api);
    let mut client = Party::new(peer, SocketType::Req, "").connect(&endpoint);
    for leave in [Raw::reset, drop] {
        leave(greedy(&endpoint));
        ask(&mut client, 20);
        expect_event!(monitor, Event::Disconnected { .. });
        ask(&mut client, 20);
    }
}
