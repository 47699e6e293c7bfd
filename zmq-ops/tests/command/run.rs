//! `run`, on nsyslog configurations and rekuiper rules.

use serde_json::{Value, json};

use crate::harness::*;

fn run(scratch: &Scratch, config: &Value, flags: &[&str]) -> Ops {
    ops(&[&["run", &scratch.file("config.json", config.to_string())], flags].concat())
}

/// Checks what a rule with this one action sends.
#[track_caller]
fn action_sends(mut action: Value, input: &str, expected: &[&[&str]]) -> Outcome {
    (action["server"], action["mode"]) = (ANY_PORT.into(), "bind".into());
    let scratch = Scratch::new();
    let mut rule = run(&scratch, &json!({"actions": [{"zmq": action}]}), &[]);
    let peer = Peer::connected(zmq::SUB, &rule.endpoint());
    delivers(rule, &peer, input, expected).ends(0)
}

#[test]
fn every_zmq_input_runs_under_one_count() {
    let ((publisher, logs), (pusher, jobs)) = (Peer::bound(zmq::XPUB), Peer::bound(zmq::PUSH));
    let config = json!({"inputs": {
        "logs": {"type": "zmq", "config": {"url": logs, "mode": "sub", "channel": "logs_*", "format": "json"}},
        "jobs": {"type": "zmq", "config": {"url": jobs}},
        "other": {"type": "file", "config": {"path": "/var/log/syslog"}},
    }});
    let scratch = Scratch::new();
    let mut nsyslog = run(&scratch, &config, &["--count", "2"]);
    assert_eq!(publisher.subscriptions(1), ["logs_"]);
    publisher.send(&["logs_web", "{\"a\": 1}"]);
    let envelope = format!(
        r#"{{"id":"logs","type":"zmq","mode":"sub","url":"{logs}","originalMessage":{{"a":1}},"topic":"logs_web"}}"#
    );
    assert_eq!(nsyslog.line(), envelope);
    pusher.send(&["{}"]);
    let envelope = format!(
        r#"{{"id":"jobs","type":"zmq","mode":"pull","url":"{jobs}","originalMessage":"{{}}"}}"#
    );
    nsyslog.finish().ends(0).printed(&[&envelope]);
}

#[test]
fn no_channel_means_all_and_the_timeout_applies() {
    let (publisher, url) = Peer::bound(zmq::XPUB);
    let input = json!({"type": "zmq", "config": {"url": url, "mode": "sub"}});
    let scratch = Scratch::new();
    let file = scratch
        .file("utf16.json", utf16(&format!("{:#}", json!({"inputs": {"a": input, "b": input}}))));
    let running = ops(&["run", &file]);
    assert_eq!(publisher.subscriptions(1), [""]);
    drop(running);

    let (_vacant, url) = vacant_endpoint();
    let input = json!({"type": "zmq", "config": {"url": url}});
    let unreached =
        run(&scratch, &json!({"inputs": {"a": input, "b": input}}), &["--timeout", "50ms"]);
    unreached.finish().ends(1).said("timed out after 50ms, and never connected");
}

#[test]
fn every_zmq_action_gets_each_event() {
    let ((first, server), (second, url)) = (Peer::bound(zmq::SUB), Peer::bound(zmq::SUB));
    let (_vacant, unused) = vacant_endpoint();
    let rule = json!({"id": "r1", "sql": "SELECT * FROM demo", "actions": [
        {"zmq": {"server": server, "topic": "telemetry/{{.deviceId}}"}},
        {"log": {}},
        {"zmq": {"server": unused, "url": url, "topic": "{plain}", "format": "json", "bufferLength": 1024}},
        {"zmq": {"server": unused}, "disabled": true},
    ]});
    let (scratch, event) = (Scratch::new(), r#"{"deviceId":"d1"}"#);
    let mut rekuiper = run(&scratch, &rule, &[]);
    rekuiper.feed(event);
    // A libzmq SUB that binds subscribes only during a call.
    let second = std::thread::spawn(move || second.recv());
    assert_eq!(first.recv(), ["telemetry/d1", event]);
    assert_eq!(second.join().unwrap(), ["{plain}", event]);
    rekuiper
        .finish()
        .ends(0)
        .said("`sql` is not run")
        .said("actions[2].zmq.bufferLength has no effect");
}

#[test]
fn send_single_false_sends_arrays() {
    action_sends(json!({"sendSingle": false}), "1\n2", &[&["[1]"], &["[2]"]]);
    action_sends(
        json!({"sendSingle": false, "batchSize": 2, "lingerInterval": 3_600_000}),
        "[1,2,3]",
        &[&["[1,2]"], &["[3]"]],
    );
    action_sends(
        json!({"sendSingle": "false", "lingerInterval": "3600000"}),
        "[1,2,3]",
        &[&["[1,2,3]"]],
    );
    action_sends(json!({"batchSize": 2}), "[1,2]", &[&["1"], &["2"]])
        .said("unless sendSingle is false");
}

#[test]
fn an_action_can_send_part_of_the_event() {
    let event = r#"{"a":1.50,"b":null,"t":{"x":null,"y":[{"z":null}]}}"#;
    action_sends(json!({}), event, &[&[event]]);
    action_sends(
        json!({"fields": ["c", "a"], "topic": "{{.t.y | len}}"}),
        event,
        &[&["1", r#"{"c":null,"a":1.50}"#]],
    );
    action_sends(json!({"excludeFields": ["t", "a"]}), event, &[&[r#"{"b":null}"#]]);
    action_sends(json!({"sendNilField": false}), event, &[&[r#"{"a":1.50,"t":{"y":[{}]}}"#]]);
    action_sends(
        json!({"dataField": "t", "fields": ["x"], "sendSingle": false}),
        event,
        &[&[r#"[{"x":null}]"#]],
    );
    action_sends(json!({"dataTemplate": "{\"v\":{{.a}}}"}), event, &[&[r#"{"v":1.50}"#]]);
    action_sends(json!({"omitIfEmpty": true}), "{}\n{\"a\":1}", &[&[r#"{"a":1}"#]]);
}

#[test]
fn resend_destination_is_the_resend_topic() {
    let scratch = Scratch::new();
    let action =
        json!({"server": ANY_PORT, "mode": "bind", "topic": "live", "resendDestination": "late"});
    let mut rule = run(&scratch, &json!({"actions": [{"zmq": action}]}), &[]);
    let endpoint = rule.endpoint();
    rule.write("{}\n");
    assert_eq!(Peer::connected(zmq::SUB, &endpoint).recv(), ["live", "{}"]);
    rule.says("disconnected");
    rule.feed("{}\n");
    rule.says("keeping events to resend");
    assert_eq!(Peer::connected(zmq::SUB, &endpoint).recv(), ["late", "{}"]);
    rule.finish().ends(0);
}

#[test]
fn anything_unknown_is_an_error_that_names_it() {
    let action = |action: Value| json!({"actions": [{"zmq": action}]});
    let input = |config: Value| json!({"inputs": {"in": {"type": "zmq", "config": config}}});
    let scratch = Scratch::new();
    for (config, error) in [
        (action(json!({"topik": "t"})), "actions[0].zmq.topik: unknown key"),
        (
            action(json!({"mode": "listen"})),
            r#"actions[0].zmq.mode: expected "connect" or "bind", not "listen""#,
        ),
        (action(json!({"format": "protobuf"})), "actions[0].zmq.format"),
        (action(json!({"batchSize": -1})), "actions[0].zmq.batchSize"),
        (action(json!({"batchSize": "many"})), "expected a number"),
        (action(json!({"server": "udp://x:1"})), "actions[0].zmq.server"),
        (action(json!({"topic": "{{.a"})), "actions[0].zmq.topic: line 1"),
        (input(json!({"mode": "push"})), "inputs.in.config.mode"),
        (input(json!({"format": "xml"})), "inputs.in.config.format"),
        (input(json!({"channel": "@{name}"})), "inputs.in.config.channel"),
        (input(json!({"\u{1b}[31m": 1})), "unknown key"),
        (json!({"inputs": {"in": {"type": "zmq", "when": {}}}}), "inputs.in.when: unknown key"),
        (json!({"inputs": {}}), "no entry of `inputs`"),
        (json!([]), "expected an object"),
    ] {
        assert!(!run(&scratch, &config, &[]).exit().ends(2).said(error).log.contains('\u{1b}'));
    }
    ops(&["run", &scratch.file("cut.json", "{\n\"inputs\":")]).exit().ends(2).said("line 2");
    ops(&["run", &scratch.file("noted.json", "// mine\n{}")]).exit().ends(2).said("no comments");
    ops(&["run", &scratch.file("pasted.json", "```json\n{}\n```")]).exit().ends(2).said("fence");
}
