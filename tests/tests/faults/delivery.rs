//! Each message reaches the peer that it is meant for, or is counted.

use zmtp_mio::{Event, Options, Push};

use crate::support::*;

pub(crate) fn cases(suite: &mut Suite) {
    case!(suite, large_messages_are_counted_after_a_write_fails_halfway);
}

/// Large messages are written from the caller's memory, and the receiver dies inside one.
fn large_messages_are_counted_after_a_write_fails_halfway() {
    let (mut push, endpoint) = bound::<Push>(Transport::Tcp, Options::new().linger(ms(0)));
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
        expect_event!(&monitor, Event::Disconnected { .. });
        assert_eq!(push.stats().sent, accepted as u64);
    }
}
