//! A library cannot choose how its process treats signals.

use zmtp_mio::{Dealer, Error, Options};
use zmtp_tests::*;

use crate::Suite;

pub(crate) fn cases(suite: &mut Suite) {
    // A small message is written with `send`, and a large one with `sendmsg`.
    case!(suite, writing_to_a_peer_that_has_left_raises_no_sigpipe, api in APIS, wire in WIRES, size in [8, MIB]);
}

fn writing_to_a_peer_that_has_left_raises_no_sigpipe(api: Api, wire: Transport, size: usize) {
    // Rust's runtime ignores the signal. By default it ends the process.
    sigpipe::reset();
    let (mut near, endpoint) =
        api.bound::<Dealer>(wire.vacant(), Options::new().queue_limit(1).linger(ms(0)));
    let mut far = api.dialing::<Dealer>(&endpoint, Options::new().linger(ms(0)));
    near.wait_for_peers(1, PATIENCE).unwrap();
    // With this much left by another peer, `near` does not read the end, so only a write can find it.
    let (monitor, mut hoarder) = (near.monitor(), api.dialing::<Dealer>(&endpoint, Options::new()));
    hoarder.send(vec![0; 2 * MIB]).unwrap();
    hoarder.close().unwrap();
    await_event(&monitor, ending);
    far.send("unread").unwrap();
    far.flush().unwrap();
    drop(far);
    while !pending(&monitor).any(|event| ending(&event).is_some()) {
        let sent = near.send_timeout(numbered(0, size), ms(10));
        assert!(matches!(sent, Ok(()) | Err(Error::TimedOut)), "{sent:?}");
    }
    assert!(near.stats().sent > 0);
    assert_eq!(near.recv_timeout(PATIENCE).unwrap()[0].len(), 2 * MIB);
    assert_eq!(near.recv_timeout(PATIENCE).unwrap(), ["unread"]);
}
