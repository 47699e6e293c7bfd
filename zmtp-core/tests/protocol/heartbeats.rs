//! PING, PONG and the deadlines around them.

use std::time::Duration;

use zmtp_core::{
    Config, Error, Heartbeat,
    SocketType::{self, *},
    wire::Version,
};

use crate::support::*;

const SECOND: Duration = Duration::from_secs(1);
const MOMENT: Duration = Duration::from_millis(1);

fn every_second() -> Heartbeat {
    Heartbeat::new(SECOND, 3 * SECOND)
}

fn beating(version: Version, heartbeat: Heartbeat) -> Side {
    let mut config = Config::new(Pull);
    config.heartbeat = Some(heartbeat);
    Side::open_to(version, config)
}

#[track_caller]
fn assert_gives_up_after(side: &mut Side, silence: Duration) {
    assert!(side.wait(silence - MOMENT).is_open());
    assert_eq!(side.wait(MOMENT).error, Some(Error::HeartbeatTimeout));
}

#[test]
fn every_socket_answers_a_ping_from_any_version() {
    for socket_type in SocketType::ALL {
        for version in [Version::V3_0, Version::V3_1] {
            let mut side = Side::open_to(version, Config::new(socket_type));
            assert_eq!(side.feed(&ping(0, b"hi")).transmit(), pong(b"hi"));
            assert_eq!(side.connection.poll_timeout(), None);
        }
    }
}

#[test]
fn the_first_ping_leaves_one_interval_after_the_handshake() {
    let mut side = beating(Version::V3_1, every_second());
    assert_eq!(side.wait(SECOND - MOMENT).transmit(), b"");
    assert_eq!(side.wait(MOMENT).transmit(), ping(0, b""));
    assert_eq!(side.wait(2 * SECOND).transmit(), ping(0, b"").repeat(2));
}

#[test]
fn a_3_0_peer_is_pinged_only_on_request() {
    assert_eq!(beating(Version::V3_0, every_second()).connection.poll_timeout(), None);
    let mut side = beating(Version::V3_0, every_second().include_zmtp_3_0());
    assert_eq!(side.wait(SECOND).transmit(), ping(0, b""));
}

#[test]
fn the_timeout_runs_from_the_first_unanswered_ping() {
    assert_gives_up_after(&mut beating(Version::V3_1, every_second()), 4 * SECOND);
}

#[test]
fn each_byte_of_a_slow_frame_is_a_sign_of_life() {
    let mut side = beating(Version::V3_1, every_second());
    for byte in encode(["a slow frame"]) {
        assert!(side.wait(3 * SECOND).feed(&[byte]).is_open());
    }
    assert_gives_up_after(&mut side, 4 * SECOND);
}

#[test]
fn calls_that_bring_nothing_new_are_no_sign_of_life() {
    let mut side = beating(Version::V3_1, every_second());
    side.feed(b"\x00\x09half").wait(2 * SECOND).feed(&[]);
    side.connection.set_reading_paused(false);
    assert_gives_up_after(&mut side, 2 * SECOND);
}

#[test]
fn silence_is_no_fault_while_we_do_not_read() {
    let mut side = beating(Version::V3_1, every_second());
    side.wait(3 * SECOND).feed(&ping(1, b"")).transmit();
    side.connection.set_reading_paused(true);
    // The peer must still hear from us.
    assert_eq!(side.wait(6 * SECOND).transmit(), ping(0, b"").repeat(60));
    side.connection.set_reading_paused(false);
    assert_gives_up_after(&mut side, 4 * SECOND);
}

#[test]
fn a_peer_that_never_pinged_is_not_pinged_while_its_input_arrives_or_waits() {
    let mut side = beating(Version::V3_1, every_second());
    for _ in 0..10 {
        assert_eq!(side.wait(SECOND / 2).feed(&encode(["data"])).transmit(), b"");
    }
    side.connection.set_reading_paused(true);
    assert_eq!(side.wait(60 * SECOND).transmit(), b"");
}

#[test]
fn a_peer_that_pings_hears_from_a_paused_side_without_heartbeats() {
    let mut side = Side::open(Pull);
    side.wait(40 * MOMENT).feed(&ping(0, b"")).transmit();
    side.connection.set_reading_paused(true);
    assert_eq!(side.wait(SECOND).transmit(), ping(0, b"").repeat(50));
    side.connection.set_reading_paused(false);
    assert_eq!(side.connection.poll_timeout(), None);
}

#[test]
fn a_time_to_live_is_kept_while_we_do_not_read() {
    let mut side = beating(Version::V3_1, every_second().ttl(2 * SECOND));
    side.wait(SECOND).transmit();
    side.connection.set_reading_paused(true);
    assert_eq!(side.wait(10 * SECOND).transmit(), ping(20, b"").repeat(10));
}

#[test]
fn a_peers_time_to_live_is_honoured_without_wrapping() {
    for tenths in [1, 655, 656, u16::MAX] {
        let silence = u32::from(tenths) * 100 * MOMENT;
        assert_gives_up_after(Side::open(Push).feed(&ping(tenths, b"")), silence);
    }
}

#[test]
fn any_byte_after_a_ping_satisfies_its_time_to_live() {
    for after in [encode(["data"]), ping(0, b""), vec![0]] {
        for size in [1, usize::MAX] {
            let mut side = Side::open(Pull);
            side.feed_in_pieces(&[ping(10, b""), after.clone()].concat(), size);
            assert_eq!(side.connection.poll_timeout(), None);
        }
    }
}

#[test]
fn our_time_to_live_rounds_up_and_never_wraps_in_libzmq() {
    for (ttl, tenths) in
        [(MOMENT, 1), (1290 * MOMENT, 13), (66 * SECOND, 655), (Duration::MAX, 655)]
    {
        let mut side = beating(Version::V3_1, every_second().ttl(ttl));
        assert_eq!(side.wait(SECOND).transmit(), ping(tenths, b""));
    }
}

#[test]
fn extreme_settings_neither_spin_nor_overflow() {
    let mut eager = beating(Version::V3_1, Heartbeat::new(Duration::ZERO, Duration::MAX));
    assert_eq!(eager.wait(SECOND).transmit(), ping(0, b"").repeat(64));
    assert!(eager.is_open());
    let never = beating(Version::V3_1, Heartbeat::new(Duration::MAX, Duration::MAX));
    assert_eq!(never.connection.poll_timeout(), None);
}

#[test]
fn an_idle_link_lives_for_as_long_as_it_carries_bytes() {
    for roles in all_mechanisms() {
        let mut client = config(Push, &roles[0]);
        client.heartbeat = Some(every_second().ttl(2 * SECOND));
        let mut link = Link::new(client, config(Pull, &roles[1])).opened();
        for _ in 0..100 {
            link.client.wait(SECOND);
            link.server.wait(SECOND);
            link.settle();
        }
        assert_gives_up_after(&mut link.client, 4 * SECOND);
        assert_gives_up_after(&mut link.server, 2 * SECOND);
    }
}

#[test]
fn a_reading_report_is_seen_once_by_the_sender_that_asked() {
    for roles in all_mechanisms() {
        let mut sender = config(Push, &roles[0]);
        sender.reading_reports = true;
        let mut link = Link::new(sender, config(Pull, &roles[1])).opened();
        let has_asked = |side: &Side| side.peer.as_ref().unwrap().wants_reading_reports();
        assert!(has_asked(&link.server) && !has_asked(&link.client));

        link.client.feed(&link.server.seal(&pong(b"")));
        assert!(!link.client.connection.take_reading_report());
        link.server.connection.report_reading();
        assert!(link.settle().client.connection.take_reading_report());
        assert!(!link.client.connection.take_reading_report());
        assert!(link.client.messages.is_empty());
    }
}
