//! One client of a ROUTER, REP or proxy cannot spoil it for the others.

use std::{thread, time::Duration};

use zmtp_mio::{
    Dealer, Endpoint, Error, Event, Message, Monitor, Options, Rep, Router, SocketType, proxy,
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
    case!(suite, the_others_are_served_while_a_client_is_frozen, api in APIS, server in SERVERS, peer in BOTH);
    case!(suite, the_others_are_served_when_clients_leave, api in APIS, server in SERVERS, peer in BOTH);
    case!(suite, a_client_that_does_not_read_delays_nobody_and_loses_nothing, api in APIS, server in SERVERS);
    case!(suite, a_waiting_client_is_served_after_one_request_of_each_other, api in APIS, server in [SocketType::Rep, SocketType::Router], rivals in [Rivals::OneThatLeft, Rivals::FourThatStay]);
}

static PADDING: [u8; 64 * KIB] = [0; 64 * KIB];

impl Server {
    /// Answers each request with a large frame and the request itself. `proxy` is always blocking.
    fn start(self, api: Api, options: Options) -> (Endpoint, Monitor) {
        let at = Transport::Tcp.vacant();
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
                let mut dealer = context()
                    .dialing::<Dealer>(Self::Rep.start(api, Options::new()).0, Options::new());
                thread::spawn(move || proxy(&mut router, &mut dealer, None).unwrap());
                (endpoint, monitor)
            }
        }
    }
}

fn impatient() -> Options {
    Options::new().queue_limit(256 * KIB).stall_timeout(ms(500))
}

/// 25 MiB of replies.
const GREED: u64 = 400;

/// A client that asks for far more than its queue holds, and reads none of it.
fn greedy(endpoint: &Endpoint) -> Raw {
    let mut client = Raw::join(endpoint, "DEALER");
    client.write(&Vec::from_iter((0..GREED).flat_map(request)));
    client
}

fn request(n: u64) -> Vec<u8> {
    raw::message(&[b"", &numbered(n, 8)])
}

fn ask(client: &mut Party, times: u64) {
    for n in 0..times {
        client.send(numbered(n, 8));
        assert_eq!(number(&client.recv()), n);
    }
}

fn the_others_are_served_while_a_client_is_frozen(api: Api, server: Server, peer: Peer) {
    let (endpoint, monitor) = server.start(api, impatient());
    let mut client = Party::new(peer, SocketType::Req, "").connect(&endpoint);
    ask(&mut client, 1);
    let _frozen = greedy(&endpoint);
    let is_dealt_with = |event| match server {
        // It has passed on more requests than its reserve has room for replies.
        Server::Proxy => matches!(event, Event::PeerPassedOver { .. }),
        Server::Rep | Server::Router => matches!(event, Event::PeerHeldBack { .. }),
    };
    eventually(|| {
        ask(&mut client, 1);
        pending(&monitor).any(is_dealt_with)
    });
    ask(&mut client, 100);
    ask(&mut Party::new(peer, SocketType::Req, "").connect(&endpoint), 10);
}

fn the_others_are_served_when_clients_leave(api: Api, server: Server, peer: Peer) {
    let (endpoint, monitor) = server.start(api, impatient());
    let mut client = Party::new(peer, SocketType::Req, "").connect(&endpoint);
    for leave in [Raw::reset, drop] {
        leave(greedy(&endpoint));
        ask(&mut client, 20);
        expect_event!(monitor, Event::Disconnected { .. });
        ask(&mut client, 20);
    }
}

/// With no stall timeout, any wait for a greedy client would be for ever.
fn a_client_that_does_not_read_delays_nobody_and_loses_nothing(api: Api, server: Server) {
    // A proxy has passed the requests on before their client is full, and needs room for the replies.
    let queue_limit = if let Server::Proxy = server { 4 * MIB } else { 256 * KIB };
    let options = Options::new().queue_limit(queue_limit).stall_timeout(Duration::MAX);
    let (endpoint, monitor) = server.start(api, options);
    let mut healthy = BOTH.map(|peer| Party::new(peer, SocketType::Req, "").connect(&endpoint));
    healthy.iter_mut().for_each(|client| ask(client, 1));

    let hoarders = [(); 2].map(|()| {
        let mut hoarder = greedy(&endpoint);
        let address = hoarder.0.local_addr().ok();
        expect_event!(monitor, Event::PeerHeldBack { peer } if peer.address() == address);
        hoarder.write(&request(GREED));
        healthy.iter_mut().for_each(|client| ask(client, 20));
        hoarder
    });
    // Now each reads, but slowly.
    for mut hoarder in hoarders {
        for n in 0..=GREED {
            let reply = [(); 3].map(|()| hoarder.read_frame());
            assert_eq!((reply[1].len(), number(&reply[2])), (PADDING.len(), n));
            if n % 10 == 0 {
                ask(&mut healthy[0], 1);
            }
        }
    }
}

#[derive(Debug, Clone, Copy)]
enum Rivals {
    OneThatLeft,
    FourThatStay,
}

fn a_waiting_client_is_served_after_one_request_of_each_other(
    api: Api,
    server: SocketType,
    rivals: Rivals,
) {
    let endpoint = Transport::Tcp.vacant();
    let mut server = Party::ours(api, server, "", Options::new()).bind(&endpoint);
    let (count, backlog) = match rivals {
        Rivals::OneThatLeft => (1, 5000),
        Rivals::FourThatStay => (4, 100),
    };
    let join = |_| {
        let mut rival = Raw::join(&endpoint, "DEALER");
        rival.write(&request(0).repeat(backlog));
        rival.sync();
        rival
    };
    let mut others = Vec::from_iter((0..count).map(join));
    if let Rivals::OneThatLeft = rivals {
        others.drain(..).for_each(Raw::leave);
    }
    let mut serve = || {
        let request = number(&server.recv());
        // The application is slow.
        thread::sleep(ms(1));
        request
    };
    let mut client = Raw::join(&endpoint, "DEALER");
    for n in 1..=10 {
        (0..7).for_each(|_| assert_eq!(serve(), 0));
        client.write(&request(n));
        client.sync();
        let before = std::iter::repeat_with(&mut serve).take_while(|&served| served != n).count();
        assert!(before <= 2 * count, "{before} requests were served first");
    }
}
