//! Help, errors, and what standard error says.

use std::io::Write;

use crate::harness::*;

#[test]
fn each_command_has_help_with_examples() {
    for name in ["help", "from", "accept", "to", "serve", "run", "proxy", "keygen", "completions"] {
        let args = if name == "help" { vec!["--help"] } else { vec![name, "--help"] };
        assert!(
            String::from_utf8(ops(&args).finish().ends(0).stdout).unwrap().contains("Example"),
            "{name}"
        );
    }
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(
            String::from_utf8(ops(&["completions", shell]).finish().ends(0).stdout)
                .unwrap()
                .contains("keep-prefix")
        );
    }
}

#[test]
fn flags_that_make_no_sense_together_are_wrong_usage() {
    for line in [
        "serve --prefix a --topic b",
        "serve --prefix a --resend-topic b",
        "serve --encoding blob --topic a",
        "serve --encoding raw --batch 2",
        "serve --encoding json --data-template x",
        "serve --batch 0",
        "serve --subscribers 0",
        "serve --batch-linger 1s",
        "serve --monitor=false --subscribers 2",
        "serve --mode push --resend-topic a",
        "accept --mode pull --prefix a",
        "accept --mode pull --channel a",
        "accept --prefix a --channel b",
        "accept --id a",
        "accept --timeout soon",
        "accept --heartbeat 1ms",
        "accept inproc://a",
        "accept udp://127.0.0.1:1",
        "from",
    ] {
        let args: Vec<_> = line.split(' ').chain([ANY_PORT]).collect();
        let outcome = ops(&args).exit();
        assert_eq!(outcome.status, 2, "{line}: {}", outcome.log);
    }
}

#[test]
fn a_port_in_use_says_what_to_do() {
    let (_owner, endpoint) = Peer::bound(zmq::PUB);
    ops(&["accept", &endpoint])
        .exit()
        .ends(1)
        .said(&format!("cannot bind {endpoint}"))
        .said("choose another");
}

#[test]
fn a_missing_input_is_named_before_any_wait() {
    let scratch = Scratch::new();
    for path in [scratch.path("absent.json"), scratch.path("")] {
        ops(&["serve", ANY_PORT, "--input", &path])
            .exit()
            .ends(1)
            .said(&format!("cannot read {path}"));
    }
}

#[test]
fn a_file_in_place_of_an_endpoint_points_to_the_flag() {
    ops(&["serve", ANY_PORT, "events.ndjson"]).exit().ends(2).said("goes after --input");
}

#[test]
fn the_wrong_socket_type_says_which_mode_fits() {
    let (_pusher, endpoint) = Peer::bound(zmq::PUSH);
    let mut from = ops(&["from", &endpoint]);
    from.says("the pull mode");
    let reason = from.says("retrying");
    assert!(reason.contains("PUSH") && reason.contains("SUB"), "{reason}");
}

#[test]
fn host_and_port_alone_mean_tcp() {
    let mut serve = ops(&["serve", "127.0.0.1:0"]);
    serve.feed("1");
    let endpoint = serve.endpoint();
    let from =
        ops(&["from", endpoint.strip_prefix("tcp://").unwrap(), "--read", "raw", "--count", "1"]);
    from.finish().ends(0).printed(&["1"]).said(&format!("connected to {endpoint}"));
}

#[test]
fn retries_are_explained_once_or_with_verbose_each_time() {
    let (_vacant, endpoint) = vacant_endpoint();
    let mut from = ops(&["from", &endpoint]);
    assert!(from.says("retrying").contains("refused"));
    // This one starts later, so by its fourth try the first has failed again too.
    let mut verbose = ops(&["from", &endpoint, "--verbose"]);
    (0..4).for_each(|_| drop(verbose.says(&format!("retrying {endpoint} in "))));
    let log = from.kill();
    assert_eq!(log.matches("retrying").count(), 1, "{log}");
}

#[test]
fn quiet_says_only_what_went_wrong() {
    assert_eq!(prints(&["--quiet"], &[&["a"]], &[r#"{"message":"YQ=="}"#]).ends(0).log, "");
    prints(&["--quiet", "--read", "json", "--on-error", "skip"], &[&["x"], &["1"]], &["1"])
        .ends(3)
        .said("1 rejected");
}

#[test]
fn a_peers_control_characters_never_reach_standard_error() {
    let mut accept = ops(&["accept", ANY_PORT]);
    let mut peer = std::net::TcpStream::connect(&accept.endpoint()["tcp://".len()..]).unwrap();
    let mut greeting = b"\xff\0\0\0\0\0\0\0\0\x7f\x03\x01NULL".to_vec();
    greeting.resize(64, 0);
    peer.write_all(&[&greeting[..], b"\x04\x0f\x05ERROR\x08\x1b[2Jboo\x07"].concat()).unwrap();
    let line = accept.says("failed");
    assert!(line.contains("boo") && !line.contains(char::is_control), "{line:?}");
}
