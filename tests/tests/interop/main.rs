//! Our sockets against libzmq's, in one process. CURVE and ZMTP 3.0 need other builds of libzmq, so
//! the real-peer suite runs the same scenarios for those.

use zmtp_mio::SocketType;
use zmtp_tests::{
    Api, Transport,
    libzmq::Linked,
    scenario::{Guard, Meeting, Side, Venue},
};

const TEN_MB: usize = 10_000_000;

fn over_tcp(guard: Guard) -> Vec<Meeting> {
    Meeting::legal(Transport::Tcp, Api::Blocking, guard)
}

fn pull_and_push(guard: Guard) -> impl Iterator<Item = Meeting> {
    let meetings = over_tcp(guard).into_iter();
    meetings.filter(|meeting| meeting.ours == SocketType::Pull)
}

macro_rules! each_way {
    ($($name:ident: $transport:ident $api:ident;)*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn every_legal_pair_converses() {
                let meetings = Meeting::legal(Transport::$transport, Api::$api, Guard::Null);
                assert_eq!(meetings.len(), 2 * 21);
                Venue::new(&Linked::default()).check_conversations(&meetings, TEN_MB);
            }

            #[test]
            fn every_illegal_pair_is_refused_by_name() {
                let meetings = Meeting::illegal(Transport::$transport, Api::$api);
                assert_eq!(meetings.len(), 2 * 100);
                Venue::new(&Linked::default()).check_wrong_types(&meetings);
            }
        }
    )*};
}

each_way! {
    tcp_blocking: Tcp Blocking;
    tcp_async: Tcp Async;
    ipc_blocking: Ipc Blocking;
    ipc_async: Ipc Async;
}

#[test]
fn every_type_answers_libzmqs_heartbeats() {
    Venue::new(&Linked::default()).check_heartbeats(&over_tcp(Guard::Null), Side::Theirs);
}

#[test]
fn libzmq_answers_the_heartbeats_of_every_type() {
    Venue::new(&Linked::default()).check_heartbeats(&over_tcp(Guard::Null), Side::Ours);
}

#[test]
fn each_side_honours_the_others_time_to_live() {
    let meeting = over_tcp(Guard::Null)[0];
    for pinger in [Side::Ours, Side::Theirs] {
        Venue::new(&Linked::default()).check_time_to_live(meeting, pinger);
    }
}

#[test]
fn every_legal_pair_converses_under_plain_in_both_roles() {
    for server in [Side::Ours, Side::Theirs] {
        let meetings = over_tcp(Guard::Plain(server));
        Venue::new(&Linked::default()).check_conversations(&meetings, 100_000);
    }
}

#[test]
fn a_wrong_password_is_refused_in_both_roles() {
    for server in [Side::Ours, Side::Theirs] {
        for meeting in pull_and_push(Guard::Plain(server)) {
            Venue::new(&Linked::default()).check_stranger(meeting);
        }
    }
}

#[test]
fn plain_never_falls_back_to_null() {
    for server in [Side::Ours, Side::Theirs] {
        for meeting in pull_and_push(Guard::Plain(server)) {
            Venue::new(&Linked::default()).check_no_fallback(meeting);
        }
    }
}
