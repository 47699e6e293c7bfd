//! Under the default options, a bulk transfer loses nothing to subscribers of different speeds.

use std::{thread, time::Duration};

use zmtp_mio::{Endpoint, Options, Pub, SocketType, XPub, XSub, proxy};
use zmtp_tests::*;

use crate::Suite;

#[derive(Debug, Clone, Copy)]
enum Route {
    Direct,
    Proxied,
}

pub(crate) fn cases(suite: &mut Suite) {
    case!(suite, half_a_gigabyte_reaches_every_subscriber, api in APIS, route in [Route::Direct, Route::Proxied]);
}

/// Each 100 messages have just over 1 MiB.
const COUNT: u64 = 50_000;

fn size(n: u64) -> usize {
    match n % 100 {
        0 => 444 * KIB,
        1..30 => 20 * KIB,
        _ => 100,
    }
}

/// It rests for `rest` after each `run` of messages.
fn subscribe(peer: Peer, to: &Endpoint, run: u64, rest: Duration) -> thread::JoinHandle<()> {
    let mut subscriber = Party::new(peer, SocketType::Sub, "").connect(to);
    thread::spawn(move || {
        for n in 0..COUNT {
            let body = subscriber.recv();
            assert_eq!((number(&body), body.len()), (n, size(n)));
            if n % run == 0 {
                thread::sleep(rest);
            }
        }
    })
}

fn half_a_gigabyte_reaches_every_subscriber(api: Api, route: Route) {
    let (mut publisher, source) = api.bound::<Pub>(Transport::Tcp.vacant(), Options::new());
    // One is fast, one is steadily slow, and one stops now and then.
    let gather = |to: &Endpoint| {
        [
            subscribe(Peer::Ours, to, COUNT, ms(0)),
            subscribe(Peer::Libzmq, to, 100, ms(5)),
            subscribe(Peer::Ours, to, 12_000, ms(600)),
        ]
    };
    let (readers, forwarder) = match route {
        Route::Direct => {
            let readers = gather(&source);
            publisher.wait_for_subscribers(readers.len(), PATIENCE).unwrap();
            (readers, None)
        }
        Route::Proxied => {
            let mut front = context().dialing::<XSub>(&source, Options::new());
            let (mut back, sink) = context().bound::<XPub>(Transport::Tcp.vacant(), Options::new());
            let (readers, stopper) = (gather(&sink), front.interrupter());
            back.wait_for_subscribers(readers.len(), PATIENCE).unwrap();
            let thread = thread::spawn(move || {
                proxy(&mut front, &mut back, None).unwrap();
                back.close().unwrap()
            });
            publisher.wait_for_subscribers(1, PATIENCE).unwrap();
            (readers, Some((stopper, thread)))
        }
    };
    assert!((0..COUNT).map(size).sum::<usize>() >= 500 * MIB);
    (0..COUNT).for_each(|n| publisher.send(numbered(n, size(n))).unwrap());
    let stats = publisher.close().unwrap();
    assert_eq!((stats.dropped, stats.unmatched, stats.unconfirmed_bytes), (0, 0, 0));
    readers.into_iter().for_each(|reader| reader.join().unwrap());
    if let Some((stopper, thread)) = forwarder {
        stopper.interrupt();
        assert_eq!(thread.join().unwrap().dropped, 0);
    }
}
