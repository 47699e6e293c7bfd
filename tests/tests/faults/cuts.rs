//! A connection may end at any byte.

use zmtp_mio::{Endpoint, Event, SocketType};
use zmtp_tests::{conversation::PAIRINGS, *};

use crate::Suite;

pub(crate) fn cases(suite: &mut Suite) {
    case!(suite, a_client_leaves_at_each_byte, socket_type in SocketType::ALL);
    case!(suite, a_server_leaves_at_each_byte, api in APIS, socket_type in [SocketType::Sub, SocketType::Pull, SocketType::Dealer]);
    case!(suite, a_sender_is_killed_inside_a_large_message, api in APIS, peer in BOTH);
}

fn partner(socket_type: SocketType) -> SocketType {
    let mut pairs = PAIRINGS.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]);
    pairs.find(|pair| pair.0 == socket_type).unwrap().1
}

/// Ends a connection, in both ways, at each byte short of a whole message.
fn cut_everywhere(near: &mut Party, mut open: impl FnMut() -> Raw) {
    let monitor = near.monitor();
    let message = raw::message(&[b"", &[b'x'; 256], b"end"]);
    let bytes = [raw::handshake(partner(near.socket_type).name()), message].concat();
    for len in 0..bytes.len() {
        for leave in [Raw::reset, drop] {
            let mut far = open();
            expect_event!(monitor, Event::Connected { .. });
            far.write(&bytes[..len]);
            leave(far);
            await_event(&monitor, ending);
            if near.socket_type != SocketType::Req {
                assert_eq!(near.recv_timeout(ms(0)), None, "cut after {len} bytes");
            }
        }
    }
}

fn a_client_leaves_at_each_byte(socket_type: SocketType) {
    let (endpoint, far_type) = (Transport::Tcp.vacant(), partner(socket_type));
    let mut near = Party::new(Peer::Ours, socket_type, "near").bind(&endpoint);
    cut_everywhere(&mut near, || Raw::connect(&endpoint));
    Process::client(Peer::Libzmq, far_type, "next", &endpoint)
        .converse("next", far_type, &mut near);
}

fn a_server_leaves_at_each_byte(api: Api, socket_type: SocketType) {
    let (listener, far_type) = (listener(), partner(socket_type));
    let endpoint = Endpoint::from(listener.local_addr().unwrap());
    let mut near =
        Party::ours(api, socket_type, "near", eager().reconnect(ms(1), ms(1))).connect(&endpoint);
    cut_everywhere(&mut near, || Raw::new(listener.accept().unwrap().0));
    drop(listener);
    Process::server(Peer::Libzmq, far_type, "next", &endpoint)
        .converse("next", far_type, &mut near);
}

fn a_sender_is_killed_inside_a_large_message(api: Api, peer: Peer) {
    let endpoint = Transport::Tcp.vacant();
    let mut pull = Party::ours(api, SocketType::Pull, "", eager()).bind(&endpoint);
    let monitor = pull.monitor();
    for _ in 0..5 {
        let sender = Process::party("bulk", peer, SocketType::Push, "", &endpoint);
        let mut expected = 0..;
        let mut check = |body: Vec<u8>| {
            assert_eq!((body.len(), number(&body)), (8 * MIB, expected.next().unwrap()))
        };
        check(pull.recv());
        drop(sender);
        while !pending(&monitor).any(|event| ending(&event).is_some()) {
            pull.recv_timeout(ms(5)).map(&mut check);
        }
        std::iter::from_fn(|| pull.recv_timeout(ms(0))).for_each(check);
    }
}
