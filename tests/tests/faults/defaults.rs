//! The default time limits. Other cases shorten these, and would pass if there were none.

use std::time::{Duration, Instant};

use zmtp_mio::{Error, Event, Options, ProtocolError, Pub, Pull, Push, Reason, SocketType};
use zmtp_tests::*;

use crate::Suite;

const LIMIT: Duration = Duration::from_secs(10);

pub(crate) fn cases(suite: &mut Suite) {
    case!(suite, close_gives_up_after_ten_seconds);
    case!(suite, a_frozen_subscriber_is_passed_over_after_ten_seconds);
    case!(suite, a_handshake_has_ten_seconds);
    case!(suite, retries_slow_down_to_five_seconds);
}

fn close_gives_up_after_ten_seconds() {
    let mut push = context().dialing::<Push>(&Transport::Tcp.vacant(), Options::new());
    push.send("anyone?").unwrap();
    let start = Instant::now();
    let outcome = push.close();
    assert!(matches!(outcome, Err(Error::Unsent { messages: 1, .. })), "{outcome:?}");
    assert!((LIMIT..PATIENCE).contains(&start.elapsed()));
}

fn a_frozen_subscriber_is_passed_over_after_ten_seconds() {
    let (mut publisher, endpoint) =
        context().bound::<Pub>(Transport::Tcp.vacant(), Options::new().linger(ms(0)));
    let frozen = Process::counter(Peer::Libzmq, SocketType::Sub, &endpoint);
    let mut live = Party::new(Peer::Ours, SocketType::Sub, "").connect(&endpoint);
    publisher.wait_for_subscribers(2, PATIENCE).unwrap();
    frozen.freeze();
    let start = Instant::now();
    while publisher.stats().dropped == 0 {
        publisher.send_timeout(numbered(0, 64 * KIB), PATIENCE).unwrap();
        live.recv();
    }
    assert!(start.elapsed() >= LIMIT);
}

fn a_handshake_has_ten_seconds() {
    let (pull, endpoint) = context().bound::<Pull>(Transport::Tcp.vacant(), Options::new());
    let start = Instant::now();
    let _silent = Raw::connect(&endpoint);
    let reason = await_event(&pull.monitor(), ending);
    assert!(matches!(reason, Reason::Protocol(ProtocolError::HandshakeTimeout)), "{reason}");
    assert!(start.elapsed() >= LIMIT);
}

fn retries_slow_down_to_five_seconds() {
    let pull = context().dialing::<Pull>(&Transport::Tcp.vacant(), Options::new());
    let monitor = pull.monitor();
    let shortened = [100, 200, 400, 800, 1600, 3200, 5000].map(ms).map(|full| {
        let delay = await_event(&monitor, |event| match event {
            Event::Retrying { delay, .. } => Some(*delay),
            _ => None,
        });
        assert!((full * 3 / 4..=full).contains(&delay), "{delay:?} of {full:?}");
        delay < full
    });
    assert!(shortened.contains(&true), "there is no jitter");
}
