//! Each limit admits its own value, and refuses one more as soon as that is announced.

use std::time::Duration;

use zmtp_core::{
    Config, Error, Limits,
    SocketType::*,
    pattern::{Change, Subscribers, Subscription},
    wire::{Version, frame::Kind},
};

use crate::support::*;

fn limited(roles: &Roles, set: impl FnOnce(&mut Limits)) -> Link {
    let mut server = config(Pull, &roles[1]);
    set(&mut server.limits);
    Link::new(config(Push, &roles[0]), server).opened()
}

#[test]
fn an_absurd_size_is_refused_on_its_header() {
    for roles in all_mechanisms() {
        for size in [(1 << 30) + 34, usize::MAX / 2 + 1, usize::MAX] {
            let mut server = limited(&roles, |_| {}).server;
            server
                .feed(&header(Kind::Last, size))
                .assert_failed(Error::MessageTooLarge { limit: 1 << 30 });
        }
    }
    let mut side = Side::open(Pull);
    assert_eq!(side.read(&header(Kind::Last, 1 << 30)).missing, 1 << 30);
}

#[test]
fn the_size_limit_counts_all_frames_of_one_message() {
    for roles in all_mechanisms() {
        for limit in [0, 10, 254, 255, 256, 100_000] {
            for first in [None, Some(limit / 2)] {
                let sized = |total| {
                    let sizes = first.into_iter().chain([total - first.unwrap_or(0)]);
                    encode(sizes.map(|size| vec![b'x'; size]))
                };
                let Link { mut client, mut server } =
                    limited(&roles, |limits| limits.message_size = limit);
                server
                    .feed(&client.seal(&[sized(limit), ping(0, &[0; 16]), sized(limit)].concat()));
                assert_eq!(server.take_messages().len(), 2);
                server
                    .feed(&client.seal(&sized(limit + 1)))
                    .assert_failed(Error::MessageTooLarge { limit });
            }
        }
    }
}

#[test]
fn no_size_limit_does_not_overflow() {
    let mut server = limited(&NULL, |limits| limits.message_size = usize::MAX).server;
    assert_eq!(server.read(&header(Kind::Last, usize::MAX)).missing, usize::MAX);
    assert!(server.feed(b"more").is_open());
}

#[test]
fn the_frame_limit_holds_under_each_mechanism() {
    for roles in all_mechanisms() {
        let Link { mut client, mut server } = limited(&roles, |limits| limits.frames = 3);
        assert_eq!(
            server.feed(&client.seal(&encode([""; 3]).repeat(2))).take_messages(),
            [[""; 3]; 2]
        );
        server
            .feed(&client.seal(&encode([""; 4])))
            .assert_failed(Error::TooManyFrames { limit: 3 });
    }
}

/// If each read looked at the earlier frames again, this would take minutes.
#[test]
fn endless_frames_that_drip_in_are_refused() {
    let mut side = Side::open(Pull);
    assert!(side.feed_in_pieces(&b"\x01\x00".repeat(65_536), 2).is_open());
    side.feed(b"\x01\x00").assert_failed(Error::TooManyFrames { limit: 65_536 });
}

#[test]
fn a_command_has_room_for_the_longest_prefix_and_little_more() {
    let longest = vec![b'p'; Subscription::MAX_PREFIX];
    for roles in all_mechanisms() {
        let Link { mut client, mut server } = Link::between(Sub, Pub, &roles).opened();
        client.connection.send_subscription(Subscription::Subscribe(&longest));
        assert_eq!(server.feed(&client.transmit()).take_messages()[0][0][1..], longest);
        server.feed(&client.seal(&command("SUBSCRIBE", &longest.repeat(2))));
        server.assert_failed(Error::CommandTooLarge { limit: 65_552 });
    }
    Side::open(Pub)
        .feed(&header(Kind::Command, 1 << 20))
        .assert_failed(Error::CommandTooLarge { limit: 65_552 });
}

#[test]
fn a_handshake_has_64_kib_in_all() {
    let too_large = Error::HandshakeTooLarge { limit: 65_536 };
    let filling = 65_536 - 64 - 9 - b"\x05READY\x01X0000".len();
    let padded = |len| ready(&[("X", &"x".repeat(len))]);
    assert!(Side::greeted(Config::new(Pull)).feed(&padded(filling)).is_open());
    for announced in [&padded(filling + 1)[..9], &header(Kind::Command, usize::MAX)] {
        Side::greeted(Config::new(Pull)).feed(announced).assert_failed(too_large.clone());
    }
}

#[test]
fn a_client_cannot_pile_up_bytes_while_it_waits_for_the_verdict() {
    for roles in [plain(), curve()] {
        let mut link = Link::dealers(&roles);
        link.settle().server.feed_in_pieces(&[0; 65_536], 4096);
        link.server.admit().assert_failed(Error::HandshakeTooLarge { limit: 65_536 });
    }
}

#[test]
fn a_handshake_that_drips_gets_no_more_time() {
    let mut side = Side::new(Config::new(Pull));
    for byte in &greeting(Version::V3_1, "NULL")[..9] {
        side.wait(Duration::from_millis(1111)).feed(&[*byte]);
    }
    assert_eq!(side.error, None);
    side.wait(Duration::from_millis(1)).assert_failed(Error::HandshakeTimeout);
}

#[test]
fn the_handshake_deadline_covers_the_verdict_and_ends_with_the_handshake() {
    let mut link = Link::dealers(&plain());
    link.settle()
        .server
        .wait(Duration::from_secs(10))
        .admit()
        .assert_failed(Error::HandshakeTimeout);
    assert_eq!(Side::open(Pull).connection.poll_timeout(), None);

    let mut config = Config::new(Pull);
    config.handshake_timeout = Duration::MAX;
    assert_eq!(Side::new(config).connection.poll_timeout(), None);
}

#[test]
fn a_flood_of_pings_queues_few_answers() {
    let mut side = Side::open(Push);
    assert_eq!(side.feed(&ping(0, b"").repeat(10_000)).transmit(), pong(b"").repeat(64));
    assert_eq!(side.feed(&ping(0, b"again")).transmit(), pong(b"again"));
}

#[test]
fn subscriptions_are_never_dropped() {
    let mut config = Config::new(Sub);
    // These limits are for what peers send.
    (config.limits.subscriptions, config.limits.subscription_bytes) = (1, 1);
    let mut link = Link::new(config, Config::new(Pub)).opened();
    for number in 0..5000u32 {
        link.client.connection.send_subscription(Subscription::Subscribe(&number.to_be_bytes()));
    }
    let received = link.settle().server.messages.iter().map(|message| &message[0][1..]);
    assert!(received.eq((0..5000u32).map(u32::to_be_bytes)));
}

#[test]
fn subscriptions_that_a_peer_never_reads_end_the_connection() {
    let mut side = Side::open(Sub);
    for _ in 0..2100 {
        side.connection.send_subscription(Subscription::Subscribe(&[0; Subscription::MAX_PREFIX]));
    }
    side.take_events().assert_failed(Error::SubscriptionsUnread);
    assert_eq!(side.transmit(), b"");
}

#[test]
fn each_peer_has_its_own_allowance_of_subscriptions() {
    let mut limits = Limits::default();
    assert_eq!((limits.subscriptions, limits.subscription_bytes), (1_000_000, 64 << 20));
    (limits.subscriptions, limits.subscription_bytes) = (2, 6);
    let mut table = Subscribers::default();
    for (peer, frame, expected) in [
        (1, "\x01aaaa", Ok(Change::Prefix)),
        (1, "\x01bbb", Err(Error::SubscriptionsTooLarge { limit: 6 })),
        (1, "\x01cc", Ok(Change::Prefix)),
        (1, "\x01", Err(Error::TooManySubscriptions { limit: 2 })),
        (1, "\x01cc", Ok(Change::Nothing)),
        (2, "\x01aaaa", Ok(Change::Holder)),
        (1, "\x00aaaa", Ok(Change::Holder)),
        (1, "\x01dddd", Ok(Change::Prefix)),
    ] {
        let subscription = Subscription::from_frame(frame.as_bytes()).unwrap();
        assert_eq!(table.apply(peer, subscription, &limits), expected, "{frame:?}");
    }
    assert_eq!(table.audience(b"bbb"), None);
}

#[test]
fn a_prefix_has_64_kib() {
    let mut table = Subscribers::default();
    let mut subscribe =
        |len| table.apply(1, Subscription::Subscribe(&vec![0; len]), &Limits::default());
    assert_eq!(subscribe(65_536), Ok(Change::Prefix));
    assert_eq!(subscribe(65_537), Err(Error::PrefixTooLong { limit: 65_536 }));
}

#[test]
fn a_long_prefix_in_message_form_is_refused_on_its_first_byte() {
    let start = |len, first| [header(Kind::Last, len), vec![first]].concat();
    Side::open(XPub).feed(&start(65_538, 1)).assert_failed(Error::PrefixTooLong { limit: 65_536 });
    for (len, first) in [(65_537, 1), (1 << 20, b'x')] {
        let mut side = Side::open(XPub);
        side.feed(&start(len, first)).feed(&vec![0; len - 1]);
        assert_eq!(side.messages.len(), 1);
    }
}
