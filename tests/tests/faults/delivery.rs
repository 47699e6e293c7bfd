//! Each message reaches the peer that it is meant for, or is counted.

use zmtp_mio::{Admit, Event, Login, Options, Pair, Push, Req, Security, SocketType};
use zmtp_tests::*;

use crate::Suite;

pub(crate) fn cases(suite: &mut Suite) {
    case!(suite, large_messages_are_counted_after_a_write_fails_halfway, api in APIS);
    case!(suite, a_bound_req_never_takes_an_earlier_reply);
    case!(suite, a_pair_gives_the_next_user_nothing_of_the_last, api in APIS, wire in WIRES);
}

/// Large messages are written from the caller's memory, and the receiver dies inside one.
fn large_messages_are_counted_after_a_write_fails_halfway(api: Api) {
    let (mut push, endpoint) =
        api.bound::<Push>(Transport::Tcp.vacant(), Options::new().linger(ms(0)));
    let (monitor, body, mut accepted) = (push.monitor(), numbered(0, 32 * MIB), 0);
    for _ in 0..5 {
        let mut doomed = Raw::join(&endpoint, "PULL");
        push.wait_for_peers(1, PATIENCE).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                std::io::Read::read_exact(&mut doomed.0, &mut vec![0; 8 * MIB]).unwrap();
                doomed.reset();
            });
            push.send(&body).unwrap();
            accepted += 1;
            accepted += (0..100).take_while(|_| push.try_send(&body[..100 * KIB]).is_ok()).count();
        });
        expect_event!(monitor, Event::Disconnected { .. });
        assert_eq!(push.stats().sent, accepted as u64);
    }
}

/// libzmq keeps the queue of an endpoint that it connects to, so cutting the link kills no reply.
fn a_bound_req_never_takes_an_earlier_reply() {
    let (mut req, endpoint) = context().bound::<Req>(Transport::Tcp.vacant(), Options::new());
    let rep = libzmq::socket(SocketType::Rep);
    rep.connect(&endpoint.to_string()).unwrap();
    let abandoned = req.send("old").unwrap();
    let mut request = rep.recv_bytes(0).unwrap();
    drop(abandoned);
    let monitor = req.monitor();
    pending(&monitor).count();
    let mut reply = req.send("new").unwrap();
    if pending(&monitor).any(|event| ending(&event).is_some()) {
        expect_event!(monitor, Event::HandshakeDone { .. });
    }
    rep.send(&request, 0).unwrap();
    request = rep.recv_bytes(0).unwrap();
    rep.send(&request, 0).unwrap();
    assert_eq!(reply.recv_timeout(PATIENCE).unwrap(), ["new"]);
}

fn a_pair_gives_the_next_user_nothing_of_the_last(api: Api, wire: Transport) {
    let server = Options::new().security(Security::plain_server(Admit::any()));
    let (mut host, endpoint) = api.bound::<Pair>(wire.vacant(), server);
    let log_in = |user| {
        let login = Security::plain_client(Login::new(user, "").unwrap());
        api.dialing::<Pair>(&endpoint, eager().security(login).queue_limit(KIB).linger(ms(0)))
    };
    let (monitor, ann) = (host.monitor(), log_in("ann"));
    host.wait_for_peers(1, PATIENCE).unwrap();
    fill(&monitor, KIB, |body, limit| host.send_timeout(body, limit));
    drop(ann);
    expect_event!(monitor, Event::Disconnected { dropped: 1000.., .. });

    let mut bob = log_in("bob");
    host.send_timeout("for bob", PATIENCE).unwrap();
    assert_eq!(bob.recv_timeout(PATIENCE).unwrap(), ["for bob"]);
}
