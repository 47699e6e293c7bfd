//! Each message reaches the peer that it is meant for, or is counted.

use std::{thread, time::Duration};

use zmtp_mio::{
    Admit, Endpoint, Error, Event, Login, Options, Pair, Pub, Pull, Push, Req, Security,
    SocketType, Stats,
    kind::{Kind, Sends},
};
use zmtp_tests::*;

use crate::Suite;

pub(crate) fn cases(suite: &mut Suite) {
    case!(suite, large_messages_are_counted_after_a_write_fails_halfway, api in APIS);
    case!(suite, a_bound_req_never_takes_an_earlier_reply, api in APIS);
    case!(suite, a_pair_gives_the_next_user_nothing_of_the_last, api in APIS, wire in WIRES);
    case!(suite, a_connecting_pair_keeps_its_queue, api in APIS);
    case!(suite, flush_and_exit_loses_nothing_to_a_slow_receiver, api in APIS, wire in WIRES, reading_reports in [true, false]);
    case!(suite, what_is_written_to_a_socket_that_unbinds_is_counted, api in APIS, wire in WIRES);
    case!(suite, what_is_written_to_a_pair_that_refuses_is_counted, api in APIS, wire in WIRES);
    case!(suite, a_pull_that_disconnects_gets_its_half_written_job, api in APIS, wire in WIRES);
    case!(suite, a_connecting_publisher_bridges_a_restart, api in APIS, peer in BOTH, wire in WIRES);
    case!(suite, a_publisher_does_not_wait_for_a_subscriber_that_left, api in APIS);
}

/// Large messages are written from the caller's memory, and the receiver dies inside one.
fn large_messages_are_counted_after_a_write_fails_halfway(api: Api) {
    let (mut push, endpoint) =
        api.bound::<Push>(Transport::Tcp.vacant(), Options::new().linger(ms(0)));
    let (monitor, body, mut accepted) = (push.monitor(), numbered(0, 32 * MIB), 0);
    for _ in 0..5 {
        let mut doomed = Raw::join(&endpoint, "PULL");
        push.wait_for_peers(1, PATIENCE).unwrap();
        thread::scope(|scope| {
            scope.spawn(move || {
                std::io::Read::read_exact(&mut doomed.0, &mut vec![0; 8 * MIB]).unwrap();
                doomed.reset();
            });
            push.send(&body).unwrap();
            accepted += 1;
            accepted += (0..100).take_while(|_| push.try_send(&body[..100 * KIB]).is_ok()).count();
        });
        expect_event!(monitor, Event::Disconnected { .. });
        let stats = push.stats();
        assert_eq!(stats.sent, accepted as u64);
        assert_eq!(stats.sent, stats.written + stats.queued + stats.dropped);
    }
}

/// libzmq keeps the queue of an endpoint that it connects to, so cutting the link kills no reply.
fn a_bound_req_never_takes_an_earlier_reply(api: Api) {
    let (mut req, endpoint) = api.bound::<Req>(Transport::Tcp.vacant(), Options::new());
    let mut rep = Party::new(Peer::Libzmq, SocketType::Rep, "").connect(&endpoint).socket;
    req.wait_for_peers(1, PATIENCE).unwrap();
    let mut old = Frames::new();
    assert_is!(req.ask(["old"], BRIEFLY, || old = rep.recv()), Err(Error::TimedOut));
    let answer_both = || {
        rep.send(&old);
        rep.echo();
    };
    assert_eq!(req.ask(["new"], PATIENCE, answer_both).unwrap(), ["new"]);
    assert_eq!(req.ask(["next"], PATIENCE, || drop(rep.echo())).unwrap(), ["next"]);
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

fn a_connecting_pair_keeps_its_queue(api: Api) {
    let endpoint = Transport::Tcp.vacant();
    let host = || Party::ours(api, SocketType::Pair, "", small_queue()).bind(&endpoint);
    let (first, mut guest) = (host(), api.connected::<Pair>(&endpoint, eager()));
    let monitor = guest.monitor();
    let sent = fill(&monitor, KIB, |body, limit| guest.send_timeout(body, limit));
    drop(first);
    expect_event!(monitor, Event::Disconnected { dropped: 0 | 1, .. });
    let mut second = host();
    let resumed = number(&second.recv());
    assert!(sent - resumed > 1000, "{resumed} of {sent}");
    (resumed + 1..sent).for_each(|n| assert_eq!(number(&second.recv()), n));
}

/// A READING report to a process that has gone is answered with a reset, which empties its kernel.
fn flush_and_exit_loses_nothing_to_a_slow_receiver(
    api: Api,
    wire: Transport,
    reading_reports: bool,
) {
    const COUNT: u64 = 6000;
    let options = Options::new().queue_limit(64 * KIB).reading_reports(reading_reports);
    let (mut pull, endpoint) = api.bound::<Pull>(wire.vacant(), options);
    let (api, endpoint, count) = (format!("{api:?}"), endpoint.to_string(), COUNT.to_string());
    let sender = Process::start(&["flush and exit", &api, &endpoint, &count]);
    let next = || number(&pull.recv_timeout(PATIENCE).unwrap()[0]);
    read_slowly(COUNT, Duration::from_micros(700), Duration::MAX, next);
    sender.await_success();
}

/// A socket that will write one message as soon as its side of the handshake is done.
fn hasty<T: Kind + Sends>(api: Api, to: &Endpoint) -> Either<T> {
    let mut socket = Either::new(&context(), api, Options::new().reconnect(PATIENCE, PATIENCE));
    socket.connect(to).unwrap();
    socket.try_send("at once").unwrap();
    socket
}

/// Waits until the sender has lost its connection, and checks its counts against what was `read`.
fn assert_counted<T: Kind>(sender: Either<T>, read: impl FnOnce() -> Stats) {
    expect_event!(sender.monitor(), Event::Retrying { .. });
    let (stats, read) = (sender.stats(), read());
    let _ = sender.close_timeout(ms(0));
    assert_eq!(stats.written + stats.queued + stats.dropped, 1);
    let is_in_doubt = stats.unconfirmed_bytes > 0;
    assert!(stats.written == read.received + read.discarded || is_in_doubt, "{stats:?}\n{read:?}");
}

fn what_is_written_to_a_socket_that_unbinds_is_counted(api: Api, wire: Transport) {
    for round in 0..500 {
        let (mut pull, endpoint) = api.bound::<Pull>(wire.vacant(), Options::new());
        let push = hasty::<Push>(api, &endpoint);
        // Some rounds unbind before the handshake, some inside it, and some after it.
        thread::sleep(Duration::from_micros(round));
        pull.unbind(&endpoint).unwrap();
        assert_counted(push, || pull.close().unwrap());
    }
}

fn what_is_written_to_a_pair_that_refuses_is_counted(api: Api, wire: Transport) {
    for _ in 0..200 {
        let (mut host, endpoint) = api.bound::<Pair>(wire.vacant(), Options::new());
        let _first = api.dialing::<Pair>(&endpoint, Options::new());
        host.wait_for_peers(1, PATIENCE).unwrap();
        assert_counted(hasty::<Pair>(api, &endpoint), || host.close().unwrap());
    }
}

fn a_pull_that_disconnects_gets_its_half_written_job(api: Api, wire: Transport) {
    let (mut push, endpoint) = api.bound::<Push>(wire.vacant(), Options::new());
    let mut leaver = api.dialing::<Pull>(&endpoint, small_queue());
    let monitor = leaver.monitor();
    push.wait_for_peers(1, PATIENCE).unwrap();
    let sent = fill(&push.monitor(), 100 * KIB, |body, limit| push.send_timeout(body, limit));

    leaver.disconnect(&endpoint).unwrap();
    let mut jobs = Vec::new();
    while !pending(&monitor).any(|event| ending(&event).is_some()) {
        jobs.extend(leaver.recv_timeout(ms(5)).map(|job| number(&job[0])));
    }
    jobs.extend(std::iter::from_fn(|| leaver.try_recv().ok()).map(|job| number(&job[0])));
    assert!(jobs.iter().copied().eq(0..jobs.len() as u64), "{jobs:?}");

    let mut next = api.dialing::<Pull>(&endpoint, Options::new());
    for n in jobs.len() as u64..sent {
        assert_eq!(number(&next.recv_timeout(PATIENCE).unwrap()[0]), n);
    }
    assert_eq!(push.close().unwrap().dropped, 0);
}

/// A publisher that connects, and whose subscriber has had one message and been killed.
fn bereaved(api: Api, peer: Peer, endpoint: &Endpoint) -> Either<Pub> {
    let subscriber = Process::server(peer, SocketType::Sub, "", endpoint);
    let mut publisher = api.dialing::<Pub>(endpoint, eager().linger(Duration::MAX));
    let monitor = publisher.monitor();
    publisher.wait_for_subscribers(1, PATIENCE).unwrap();
    publisher.send("before").unwrap();
    assert_eq!(subscriber.line(), "before");
    drop(subscriber);
    expect_event!(monitor, Event::Disconnected { .. });
    publisher
}

fn a_connecting_publisher_bridges_a_restart(api: Api, peer: Peer, wire: Transport) {
    let endpoint = wire.vacant();
    let mut publisher = bereaved(api, peer, &endpoint);
    (0..10).for_each(|n| publisher.try_send(n.to_string()).unwrap());
    let subscriber = Process::server(peer, SocketType::Sub, "", &endpoint);
    // These meet the new connection at any stage.
    for n in 10..30 {
        publisher.try_send(n.to_string()).unwrap();
        thread::sleep(ms(3));
    }
    (0..30).for_each(|n| assert_eq!(subscriber.count(), n));
    assert_eq!(publisher.stats().unmatched, 0);
}

fn a_publisher_does_not_wait_for_a_subscriber_that_left(api: Api) {
    let mut publisher = bereaved(api, Peer::Ours, &Transport::Tcp.vacant());
    (0..10).for_each(|_| publisher.try_send("kept").unwrap());
    assert_eq!(publisher.stats().queued, 10);
    publisher.flush_timeout(PATIENCE).unwrap();
    assert_eq!(publisher.stats().unmatched, 10);
    (0..5).for_each(|_| publisher.try_send("kept").unwrap());
    assert_eq!(publisher.close_timeout(PATIENCE).unwrap().unmatched, 15);
}
