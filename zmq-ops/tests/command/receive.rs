//! `from` and `accept`: framings, readers, envelopes and endings.

use crate::harness::*;

#[test]
fn the_longest_prefix_is_stripped_once() {
    let flags = ["--prefix", "a/", "--prefix", "a/b/", "--read", "raw"];
    prints(&flags, &[&["a/1"], &["z/2"], &["a/b/3"], &["a/a/4"]], &["1", "3", "a/4"]).ends(0);
}

#[test]
fn keep_prefix_keeps_it() {
    prints(&["--prefix", "a/", "--keep-prefix", "--read", "raw"], &[&["a/1"]], &["a/1"]).ends(0);
}

#[test]
fn both_framings_need_no_flag() {
    let messages: &[&[&str]] = &[&["t/1"], &["t/topic", "2"], &["t/topic", "3", "4"]];
    prints(&["--prefix", "t/", "--read", "json"], messages, &["1", "2", "3", "4"]).ends(0);
}

#[test]
fn in_pull_mode_every_frame_is_a_payload() {
    prints(&["--mode", "pull", "--read", "raw"], &[&["a", "b"], &["c"]], &["a", "b", "c"]).ends(0);
}

#[test]
fn a_channel_is_a_whole_topic() {
    let messages: &[&[&str]] =
        &[&["logs2", "no"], &["logs", "1"], &["logs 2"], &["logs{}"], &["logsx[]"], &["logs[]"]];
    prints(&["--channel", "logs", "--read", "raw"], messages, &["1", "2", "{}", "[]"])
        .ends(0)
        .said("2 message(s) matched no subscription");
}

#[test]
fn a_channel_subscribes_to_its_literal_start_and_filters_the_rest() {
    let (peer, endpoint) = Peer::bound(zmq::XPUB);
    let from = ops(&[
        "from",
        &endpoint,
        "--channel",
        "app_*_err",
        "--channel",
        "db?",
        "--read",
        "raw",
        "--count",
        "2",
    ]);
    assert_eq!(peer.subscriptions(2), ["app_", "db"]);
    for topic in ["app_web_info", "app_web_err", "db12", "db", "dbé"] {
        peer.send(&[topic, topic]);
    }
    from.finish().ends(0).printed(&["app_web_err", "dbé"]);
}

#[test]
fn blob_is_the_default_and_loses_no_byte() {
    let messages: &[&[&[u8]]] =
        &[&[b"\0\xff"], &[b""], &[b"t\"", b"a", b"b", b""], &[b"\xff", b"a"]];
    let expected = [
        r#"{"message":"AP8="}"#,
        r#"{"message":""}"#,
        r#"{"message":"YQ==","topic":"t\"","extra":["Yg==",""]}"#,
        r#"{"message":"YQ==","topic_base64":"/w=="}"#,
    ];
    prints(&[], messages, &expected).ends(0);
    prints(&["--mode", "pull"], &[&["a", "b"]], &[r#"{"message":"YQ==","extra":["Yg=="]}"#])
        .ends(0);
    prints(&["--prefix", "t"], &[&["topic", "a"]], &[r#"{"message":"YQ==","topic":"topic"}"#])
        .ends(0);
}

#[test]
fn raw_prints_any_bytes() {
    let (from, peer, _) = subscriber(&["--read", "raw", "--count", "1"]);
    peer.send(&[b"\xff\0\n"]);
    assert_eq!(from.finish().ends(0).stdout, b"\xff\0\n\n");
}

#[test]
fn lines_takes_an_empty_payload_for_a_blank_line() {
    let expected = [r#"{"line":""}"#, r#"{"line":"b"}"#];
    prints(&["--read", "lines"], &[&["t", ""], &["t", "b\nc"]], &expected).ends(0);
}

#[test]
fn lines_gives_each_line() {
    let expected = [
        r#"{"line":"a \"b\"\u001b"}"#,
        r#"{"line":""}"#,
        r#"{"error":"the text is not UTF-8","message":"/w=="}"#,
        r#"{"line":"c"}"#,
    ];
    prints(&["--read", "lines"], &[&[b"a \"b\"\x1b\r\n\n\xff\nc\n"]], &expected).ends(3);
}

#[test]
fn json_gives_each_value_and_the_elements_of_an_array() {
    let messages: &[&[&str]] =
        &[&["{\n  \"a\": [1, 2]\n}\n{\"b\": \" \"} 3"], &["[]"], &["\u{feff}[ {\"c\":1} , [2] ]"]];
    prints(
        &["--read", "json"],
        messages,
        &[r#"{"a":[1,2]}"#, r#"{"b":" "}"#, "3", r#"{"c":1}"#, "[2]"],
    )
    .ends(0);
}

#[test]
fn json_passes_through_unchanged_in_both_directions() {
    let event = r#"{"z":1.50,"a":123456789012345678901234567890,"e":1E+2,"s":"\u00e9\/é","z":-0}"#;
    let spaced = event.replace(',', " ,\t");
    prints(&["--read", "json"], &[&[&spaced]], &[event]).ends(0);
    sends(&[], &spaced, &[&[event]]).ends(0);
}

#[test]
fn a_bad_ndjson_line_costs_only_itself() {
    let expected =
        [r#"{"a":1}"#, r#"{"error":"the value is cut short","message":"eyJhIjo="}"#, "[2]"];
    prints(&["--read", "ndjson"], &[&["{\"a\":1}\r\n\r\n{\"a\":\r\n[2]"]], &expected).ends(3);
}

#[test]
fn syslog_has_tenzirs_field_names() {
    let messages: &[&[&str]] = &[
        &["<38>Mar  7 09:15:02 web1 sshd[812]: Accepted key for bob"],
        &[r#"<134>1 2025-03-07T09:15:02.123456Z web1 api 77 REQ [http@1 status="200"] served ok"#],
        &["<134>1 - - - - - -"],
        &[r#"<0>1 - h a - - [x ip="1" q="\"\]\n" ip="2"][y] "#],
    ];
    let expected = [
        r#"{"facility":4,"severity":6,"timestamp":"Mar  7 09:15:02","hostname":"web1","app_name":"sshd","process_id":"812","content":"Accepted key for bob"}"#,
        r#"{"facility":16,"severity":6,"version":1,"timestamp":"2025-03-07T09:15:02.123456Z","hostname":"web1","app_name":"api","process_id":"77","message_id":"REQ","structured_data":{"http@1":{"status":"200"}},"message":"served ok"}"#,
        r#"{"facility":16,"severity":6,"version":1,"timestamp":null,"hostname":null,"app_name":null,"process_id":null,"message_id":null,"structured_data":{},"message":null}"#,
        r#"{"facility":0,"severity":0,"version":1,"timestamp":null,"hostname":"h","app_name":"a","process_id":null,"message_id":null,"structured_data":{"x":{"ip":["1","2"],"q":"\"]\\n"},"y":{}},"message":""}"#,
    ];
    prints(&["--read", "syslog"], messages, &expected).ends(0);
}

#[test]
fn a_line_that_is_not_syslog_continues_only_within_its_message() {
    let messages: &[&[&str]] =
        &[&["stray\nMar 17 09:15:02 app: panic\r\n  at main\n"], &["  at start"]];
    let expected = [
        r#"{"syslog_message":"stray"}"#,
        r#"{"facility":null,"severity":null,"timestamp":"Mar 17 09:15:02","hostname":null,"app_name":"app","process_id":null,"content":"panic\n  at main"}"#,
        r#"{"syslog_message":"  at start"}"#,
    ];
    prints(&["--read", "syslog"], messages, &expected).ends(0);
}

#[test]
fn an_envelope_holds_the_payload_as_text() {
    let expected = [
        r#"{"id":"zmq","type":"zmq","mode":"sub","url":"URL","originalMessage":"{\"a\": 1}","topic":"my_channel"}"#,
        r#"{"id":"zmq","type":"zmq","mode":"sub","url":"URL","originalMessage":"/w==","encoding":"base64","topic":"my_channel"}"#,
    ];
    let messages: &[&[&[u8]]] = &[&[b"my_channel", b"{\"a\": 1}"], &[b"my_channel \xff"]];
    prints(&["--envelope", "--channel", "my_*"], messages, &expected).ends(0);
}

#[test]
fn a_json_envelope_keeps_arrays_whole_and_falls_back_to_text() {
    let expected = [
        r#"{"id":"in\"1","type":"zmq","mode":"pull","url":"URL","originalMessage":[1,2]}"#,
        r#"{"id":"in\"1","type":"zmq","mode":"pull","url":"URL","originalMessage":"oops"}"#,
    ];
    let flags = ["--envelope", "--id", "in\"1", "--mode", "pull", "--read", "json"];
    prints(&flags, &[&["[1, 2]"], &["oops"]], &expected)
        .ends(3)
        .said("warning: a payload does not parse");
}

#[test]
fn with_other_formats_each_event_gets_an_envelope() {
    let wrap = |line| {
        format!(
            r#"{{"id":"zmq","type":"zmq","mode":"sub","url":"URL","originalMessage":{{"line":"{line}"}},"topic":"t"}}"#
        )
    };
    prints(&["--envelope", "--read", "lines"], &[&["t", "a\nb"]], &[&wrap("a"), &wrap("b")])
        .ends(0);
}

#[test]
fn an_envelope_names_the_endpoint_that_the_message_came_through() {
    let peers = [Peer::bound(zmq::PUSH), Peer::bound(zmq::PUSH)];
    let mut from = ops(&["from", &peers[0].1, &peers[1].1, "--mode", "pull", "--envelope"]);
    for (peer, endpoint) in peers.iter().rev() {
        peer.send(&["x"]);
        assert!(from.line().contains(&format!(r#""url":"{endpoint}""#)));
    }
}

#[test]
fn on_error_keeps_skips_or_fails() {
    let messages: &[&[&str]] = &[&["1"], &["[2,x]"], &["3"]];
    let kept = r#"{"error":"expected a JSON value","message":"WzIseF0="}"#;
    prints(&["--read", "json"], messages, &["1", kept, "3"]).ends(3).said("1 rejected");
    prints(&["--read", "json", "--on-error", "skip"], messages, &["1", "3"])
        .ends(3)
        .said("does not parse");

    let (from, peer, _) = subscriber(&["--read", "json", "--on-error", "fail"]);
    messages.iter().for_each(|message| peer.send(message));
    from.finish()
        .ends(1)
        .printed(&["1"])
        .said("error: a payload does not parse: expected a JSON value");
}

#[test]
fn a_small_message_cannot_grow_into_unbounded_events() {
    let (topic, lines) = ("t".repeat(1 << 20), "\n".repeat(1 << 20));
    let flags = ["--envelope", "--read", "lines", "--on-error", "skip"];
    let next = r#"{"id":"zmq","type":"zmq","mode":"sub","url":"URL","originalMessage":{"line":"a"},"topic":"t"}"#;
    prints(&flags, &[&[&*topic, &lines], &["t", "a"]], &[next]).ends(3).said("more than 512 MiB");
}

#[test]
fn count_ends_within_a_message_and_says_what_was_left() {
    prints(&["--read", "json"], &[&["[1,2,3]"]], &["1", "2"])
        .ends(0)
        .said("1 message(s) left unread");
}

#[test]
fn a_timeout_fails_only_short_of_the_count() {
    ops(&["accept", ANY_PORT, "--timeout", "50ms"]).finish().ends(0).printed(&[]);
    ops(&["accept", ANY_PORT, "--timeout", "50ms", "--count", "2"])
        .finish()
        .ends(1)
        .said("2 event(s) short");
}

#[test]
fn a_timeout_fails_if_the_feed_was_never_reached() {
    let (_vacant, endpoint) = vacant_endpoint();
    let from = ops(&["from", &endpoint, "--timeout", "50ms", "--quiet"]);
    from.finish().ends(1).said(&format!("never connected to {endpoint}"));
}

#[test]
fn a_forgotten_prefix_is_named() {
    for flags in [&["json"][..], &["ndjson"], &["json", "--envelope"]] {
        let (from, peer, _) = subscriber(&[&["--count", "1", "--read"], flags].concat());
        peer.send(&["alerts/{}"]);
        from.finish().ends(3).said("\"alerts/\" comes before the JSON").said("--prefix");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_write_error_comes_with_the_counts() {
    let (peer, endpoint) = Peer::bound(zmq::PUSH);
    let script = r#"exec "$0" from "$1" --mode pull >/dev/full"#;
    let mut shell = std::process::Command::new("sh");
    let from = Ops::start(shell.args(["-c", script, env!("CARGO_BIN_EXE_zmq-ops"), &endpoint]));
    peer.send(&["one"]);
    from.finish().ends(1).said("1 event(s) received").said("cannot write the output");
}

#[test]
fn an_event_is_printed_as_soon_as_it_arrives() {
    let (mut from, peer, _) = subscriber(&["--read", "raw"]);
    for text in ["one", "two"] {
        peer.send(&[text]);
        assert_eq!(from.line(), text);
    }
}

#[test]
fn repeats_of_a_warning_are_summed_up() {
    let outcome =
        prints(&["--read", "ndjson", "--on-error", "skip"], &[&["x\n".repeat(1000) + "1"]], &["1"]);
    assert_eq!(outcome.ends(3).said("999 more like this").log.matches("does not parse").count(), 2);
}

#[cfg(target_os = "linux")]
#[test]
fn a_closed_pipe_ends_it_quietly() {
    let (mut from, peer, _) = subscriber(&["--read", "raw", "--quiet"]);
    from.close_stdout();
    peer.send(&["unheard"]);
    assert_eq!(from.finish().ends(0).log, "");
}

#[cfg(unix)]
#[test]
fn a_signal_ends_it_with_its_counts() {
    for signal in ["INT", "TERM"] {
        let (mut from, peer, _) = subscriber(&["--read", "raw"]);
        peer.send(&["one"]);
        assert_eq!(from.line(), "one");
        from.signal(signal);
        from.exit().ends(0).said("1 event(s) received");
    }
}

/// More than a pipe holds.
#[cfg(unix)]
const LONG: usize = 4 << 20;

/// A `from` that cannot end before its output is read.
#[cfg(unix)]
fn blocked() -> Ops {
    let (mut from, peer, _) = subscriber(&["--read", "raw"]);
    peer.send(&[format!("start\n{}", "x".repeat(LONG))]);
    assert_eq!(from.line(), "start");
    from
}

#[cfg(unix)]
#[test]
fn one_signal_ends_it_although_its_output_is_blocked() {
    let mut from = blocked();
    let _unread = from.stdout.take();
    from.signal("TERM");
    from.exit().ends(1).said("1 event(s) received").said("not all events were written");
}

#[cfg(unix)]
#[test]
fn two_signals_together_count_as_one() {
    let from = blocked();
    from.signal("TERM INT");
    assert_eq!(from.exit().ends(0).stdout.len(), LONG + 1);
}

#[cfg(unix)]
#[test]
fn a_later_signal_ends_it_at_once() {
    let mut from = blocked();
    let outcome = within_patience(move || {
        while from.is_running() {
            from.signal("INT");
        }
        from.exit().ends(1)
    });
    assert!(!outcome.log.contains("received"), "{}", outcome.log);
}
