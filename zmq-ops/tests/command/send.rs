//! `to` and `serve`: encodings, framings, batches, and waiting for subscribers.

use std::io::Write;
use std::net::TcpStream;

use crate::harness::*;

#[test]
fn ndjson_is_one_line_and_json_is_indented() {
    let event = r#"{"a": 1.50, "b": [], "c": {"d": ["x,{", {}]}}"#;
    sends(&[], event, &[&[r#"{"a":1.50,"b":[],"c":{"d":["x,{",{}]}}"#]]).ends(0);
    let indented = "{\n  \"a\": 1.50,\n  \"b\": [],\n  \"c\": {\n    \"d\": [\n      \"x,{\",\n      {}\n    ]\n  }\n}";
    sends(&["--encoding", "json"], event, &[&[indented]]).ends(0);
}

#[test]
fn raw_sends_each_line_as_it_is() {
    sends(
        &["--encoding", "raw", "--prefix", "l "],
        " a  b\r\n\n{ \"x\"",
        &[&["l  a  b"], &["l "], &["l { \"x\""]],
    )
    .ends(0);
    let (mut serve, peer) = publisher(&["--encoding", "raw"]);
    serve.write(b"caf\xe9\n");
    assert_eq!(peer.0.recv_bytes(0).unwrap(), b"caf\xe9");
}

#[test]
fn a_raw_line_is_read_as_json_for_a_field_in_its_topic() {
    sends(
        &["--encoding", "raw", "--topic", "{k}"],
        "{ \"k\": 1 }\nplain\n",
        &[&["1", "{ \"k\": 1 }"]],
    )
    .ends(3)
    .said("line 2");
}

#[test]
fn blob_replays_a_recording_frame_for_frame() {
    let messages: &[&[&[u8]]] = &[&[b"p\0\xff"], &[b"p\n", b""], &[b"p\xff", b"a", b"", b"\xfe"]];
    let (from, source, _) = subscriber(&["--prefix", "p", "--keep-prefix", "--count", "3"]);
    messages.iter().for_each(|message| source.send(message));

    let (mut serve, peer) = publisher(&["--encoding", "blob"]);
    serve.feed(from.finish().ends(0).stdout);
    for message in messages {
        assert_eq!(peer.0.recv_multipart(0).unwrap(), *message);
    }
    serve.finish().ends(0);
}

#[test]
fn blob_rejects_what_is_not_a_recording() {
    let input = "{\"a\":1}\n{\"message\":\"!\"}\n{\"message\":\"YQ==\",\"topic\":\"\"}";
    sends(&["--encoding", "blob"], input, &[&["", "a"]])
        .ends(3)
        .said("no \"message\"")
        .said("not base64");
}

#[test]
fn a_prefix_shares_the_frame_and_a_topic_has_its_own() {
    sends(&["--prefix", "alerts/"], "{}", &[&["alerts/{}"]]).ends(0);
    sends(
        &["--topic", "{k}"],
        "{\"k\":\"a\"}\n{\"k\":\"\"}",
        &[&["a", r#"{"k":"a"}"#], &[r#"{"k":""}"#]],
    )
    .ends(0);
    sends(&["--mode", "push"], "1\n2", &[&["1"], &["2"]]).ends(0);
}

#[test]
fn a_batch_holds_one_topics_events() {
    let input = r#"[{"k":"a"},{"k":"b"},{"k":"a","n":2},{"k":"a","n":3}]"#;
    let expected: &[&[&str]] = &[
        &["a", r#"[{"k":"a"},{"k":"a","n":2}]"#],
        &["b", r#"[{"k":"b"}]"#],
        &["a", r#"[{"k":"a","n":3}]"#],
    ];
    sends(&["--topic", "{k}", "--batch", "2", "--batch-linger", "1h"], input, expected).ends(0);
}

#[test]
fn a_batch_leaves_when_its_time_is_up() {
    let (mut serve, peer) = publisher(&["--batch", "1000"]);
    for _ in 0..2 {
        serve.write("[1,2]\n");
        assert_eq!(peer.recv(), ["[1,2]"]);
    }
    serve.finish().ends(0);
}

#[test]
fn the_events_of_a_rejected_batch_are_not_counted_as_taken() {
    let flags =
        ["--batch", "2", "--batch-linger", "1h", "--data-template", "{{div 6 (index . 0)}}"];
    sends(&flags, "[0,1,2,3]", &[&["3"]])
        .ends(3)
        .said("2 event(s) taken, 1 message(s) sent, 2 rejected");
}

#[test]
fn a_blank_first_line_is_sent_now_and_does_not_end_the_input() {
    let (mut serve, peer) = publisher(&["--encoding", "raw"]);
    for line in ["", "", "a"] {
        serve.write(format!("{line}\n"));
        assert_eq!(peer.recv(), [line]);
    }
}

#[test]
fn a_line_typed_now_is_sent_now() {
    let (mut serve, peer) = publisher(&[]);
    for event in ["7", "{}", "{\"a\":1}", "7"] {
        serve.write(format!("{event}\n"));
        assert_eq!(peer.recv(), [event]);
    }
}

#[test]
fn it_waits_for_as_many_subscribers_as_asked() {
    let mut serve = ops(&["serve", ANY_PORT, "--subscribers", "2"]);
    let endpoint = serve.endpoint();
    serve.feed("1");
    let first = Peer::connected(zmq::SUB, &endpoint);
    serve.says("connected to");
    let second = Peer::connected(zmq::SUB, &endpoint);
    assert_eq!([first.recv(), second.recv()], [["1"], ["1"]]);
    serve.finish().ends(0).said("waiting for 2 subscribers");
}

#[test]
fn a_subscriber_with_several_prefixes_misses_none() {
    let mut serve = ops(&["serve", ANY_PORT, "--prefix", "{n}/"]);
    serve.feed(events(200));
    let endpoint = serve.endpoint();
    let prefixes: Vec<_> = (0..200).map(|n| format!("--prefix={n}/")).collect();
    let flags = ["from", &endpoint, "--read", "json", "--count", "200"];
    let from =
        ops(&flags.into_iter().chain(prefixes.iter().map(String::as_str)).collect::<Vec<_>>());
    assert_eq!(from.finish().ends(0).stdout, events(200).as_bytes());
}

#[test]
fn the_wait_for_subscribers_can_time_out() {
    for mode in ["pub", "push"] {
        ops(&["serve", ANY_PORT, "--mode", mode, "--timeout", "50ms"])
            .exit()
            .ends(1)
            .said("timed out");
    }
}

#[test]
fn without_the_monitor_unheard_events_are_counted_and_are_no_failure() {
    let mut serve = ops(&["serve", ANY_PORT, "--monitor=false"]);
    serve.feed(events(3));
    serve
        .finish()
        .ends(0)
        .said("3 event(s) taken, 0 message(s) sent, 3 message(s) matched no subscription")
        .said("compare --prefix");
}

/// Starts `serve`, and has a subscriber take one event and leave.
fn deserted(flags: &[&str]) -> (Ops, String) {
    let mut serve = ops(&[&["serve", ANY_PORT], flags].concat());
    let endpoint = serve.endpoint();
    let first = Peer::connected(zmq::SUB, &endpoint);
    serve.write("{\"n\":1}\n");
    assert_eq!(first.recv().last().unwrap(), r#"{"n":1}"#);
    drop(first);
    serve.says("disconnected");
    (serve, endpoint)
}

#[test]
fn it_waits_again_after_the_last_subscriber_has_left() {
    let (mut serve, endpoint) = deserted(&["--monitor"]);
    serve.feed("2\n3\n");
    serve.says("waiting for a subscriber");
    let second = Peer::connected(zmq::SUB, &endpoint);
    assert_eq!([second.recv(), second.recv()], [["2"], ["3"]]);
    serve.finish().ends(0);
}

#[test]
fn events_of_an_absence_are_resent_under_their_own_topic() {
    let (mut serve, endpoint) = deserted(&["--topic", "live", "--resend-topic", "late/{n}"]);
    serve.write("{\"n\":2}\n{\"n\":3}\nbad\n");
    serve.says("line 4");
    let second = Peer::connected(zmq::SUB, &endpoint);
    assert_eq!(
        [second.recv(), second.recv()],
        [["late/2", r#"{"n":2}"#], ["late/3", r#"{"n":3}"#]]
    );
    delivers(serve, &second, "{\"n\":4}", &[&["live", r#"{"n":4}"#]]).ends(3);
}

/// The number before `what` in the last line of the log.
fn count(outcome: &Outcome, what: &str) -> usize {
    let (before, _) = outcome.log.rsplit_once(what).unwrap();
    before.split_whitespace().last().unwrap().parse().unwrap()
}

#[test]
fn the_resend_buffer_is_bounded() {
    let (mut serve, endpoint) = deserted(&["--resend-topic", "late", "--when-full", "drop"]);
    serve.feed(format!("\"{}\"\n", "x".repeat(1 << 20)).repeat(12));
    serve.says("waiting for a subscriber");
    let second = Peer::connected(zmq::SUB, &endpoint);
    for _ in 0..8 {
        assert_eq!(second.recv()[0], "late");
    }
    assert_eq!(count(&serve.finish().ends(3), "message(s) dropped"), 4);
}

#[test]
fn drops_are_counted_exactly() {
    let mut serve = ops(&["serve", ANY_PORT, "--when-full", "drop"]);
    let slow = Peer::new(zmq::SUB);
    slow.0.set_rcvhwm(1).unwrap();
    slow.0.connect(&serve.endpoint()).unwrap();
    serve.feed(format!("\"{}\"\n", "x".repeat(100_000)).repeat(400) + "end of input\n");
    serve.says("line 401");
    let outcome = std::thread::spawn(|| serve.finish().ends(3));
    let mut received = 0;
    while !outcome.is_finished() || slow.0.poll(zmq::POLLIN, 1000).unwrap() > 0 {
        received +=
            usize::from(slow.0.poll(zmq::POLLIN, 10).unwrap() > 0 && slow.recv().len() == 1);
    }
    let outcome = outcome.join().unwrap();
    assert_eq!(received, count(&outcome, "message(s) sent"));
    assert_eq!(received + count(&outcome, "message(s) dropped"), 400);
}

#[cfg(unix)]
#[test]
fn a_signal_flushes_an_open_batch_while_the_input_is_idle() {
    let (mut serve, peer) = publisher(&["--batch", "10", "--batch-linger", "1h"]);
    serve.write("1\n2\nbad\n");
    serve.says("line 3");
    serve.signal("TERM");
    assert_eq!(peer.recv(), ["[1,2]"]);
    serve.exit().ends(3).said("2 event(s) taken, 1 message(s) sent");
}

#[cfg(unix)]
#[test]
fn a_signal_ends_any_wait_for_a_subscriber_and_counts_the_loss() {
    let mut serve = ops(&["serve", ANY_PORT]);
    serve.says("waiting for a subscriber");
    serve.signal("INT");
    serve.exit().ends(0).said("0 event(s) taken, 0 message(s) sent");

    let (mut serve, _) = deserted(&[]);
    serve.write("2\n3\n");
    serve.says("waiting for a subscriber");
    serve.signal("INT");
    serve.exit().ends(3).said("3 event(s) taken, at least 1 message(s) sent, 2 message(s) dropped");
}

#[cfg(unix)]
#[test]
fn a_signal_ends_the_wait_for_a_frozen_subscriber() {
    let mut serve = ops(&["serve", ANY_PORT, "--verbose"]);
    let frozen = Peer::new(zmq::SUB);
    frozen.0.set_rcvhwm(1).unwrap();
    frozen.0.connect(&serve.endpoint()).unwrap();
    serve.feed(format!("\"{}\"\n", "x".repeat(100_000)).repeat(400));
    serve.says(" is full");
    serve.signal("INT");
    serve.exit().ends(3).said("message(s) dropped");
}

#[test]
fn the_last_wait_is_announced_and_a_peer_that_leaves_unread_is_reported() {
    let mut serve = ops(&["serve", ANY_PORT, "--mode", "push"]);
    let mut peer = TcpStream::connect(&serve.endpoint()["tcp://".len()..]).unwrap();
    let mut greeting = b"\xff\0\0\0\0\0\0\0\0\x7f\x03\x01NULL".to_vec();
    greeting.resize(64, 0);
    let ready = b"\x04\x1a\x05READY\x0bSocket-Type\0\0\0\x04PULL";
    peer.write_all(&[&greeting[..], ready].concat()).unwrap();
    serve.feed("1");
    serve.says("waiting for the peers to take the rest");
    drop(peer);
    serve.exit().ends(3).said("1 message(s) sent; a peer was not seen to take its last ones");
}
