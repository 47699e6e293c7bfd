//! `keygen` and the security flags.

use crate::harness::*;

/// The paths of a new public and secret key.
fn keygen(scratch: &Scratch, name: &str) -> (String, String) {
    let name = scratch.path(name);
    ops(&["keygen", &name]).finish().ends(0);
    (format!("{name}.key"), format!("{name}.key_secret"))
}

fn server(flags: &[&str]) -> (Ops, String) {
    let mut serve = ops(&[&["serve", ANY_PORT], flags].concat());
    serve.feed("\"secret news\"");
    let endpoint = serve.endpoint();
    (serve, endpoint)
}

fn client(endpoint: &str, flags: &[&str], password: &str) -> Ops {
    Ops::start(
        command(&[&["from", endpoint, "--read", "json", "--count", "1"], flags].concat())
            .env("ZMQ_OPS_PASSWORD", password),
    )
}

/// That the one event is still there shows that no earlier client got it.
#[track_caller]
fn is_served(client: Ops, server: Ops) -> Outcome {
    client.finish().ends(0).printed(&["\"secret news\""]);
    server.finish().ends(0)
}

#[test]
fn keygen_keeps_the_secret_private_and_never_overwrites() {
    let scratch = Scratch::new();
    let (public, secret) = keygen(&scratch, "node.1");
    let read = |path| std::fs::read_to_string(path).unwrap();
    let before = [read(&public), read(&secret)];
    assert!(!before[0].contains("secret-key") && before[1].contains("secret-key"));
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&std::fs::metadata(&secret).unwrap()) & 0o777,
        0o600
    );
    ops(&["keygen", &scratch.path("node.1")]).finish().ends(1).said("no key was written");
    assert_eq!([read(&public), read(&secret)], before);
}

#[test]
fn curve_admits_the_keys_of_a_file_or_a_folder_and_no_other() {
    let (scratch, allowed) = (Scratch::new(), Scratch::new());
    let (server_public, server_secret) = keygen(&scratch, "server");
    let (stranger_public, stranger_secret) = keygen(&scratch, "stranger");
    let (friend_public, friend_secret) = keygen(&allowed, "friend");
    for allow in [friend_public, allowed.path("")] {
        let (serve, endpoint) = server(&["--curve-key", &server_secret, "--curve-allow", &allow]);
        let curve = |ours: &str, theirs: &str| {
            client(&endpoint, &["--curve-key", ours, "--curve-server", theirs], "")
        };
        curve(&stranger_secret, &server_public).says("refused");
        curve(&friend_secret, &stranger_public).says("server key");
        client(&endpoint, &[], "").says("CURVE");
        is_served(curve(&friend_secret, &server_public), serve);
    }
}

#[cfg(unix)]
#[test]
fn curve_can_admit_anyone_also_to_a_proxy() {
    let scratch = Scratch::new();
    let ((public, secret), (_, anyone)) = (keygen(&scratch, "server"), keygen(&scratch, "anyone"));
    let mut proxy =
        ops(&["proxy", ANY_PORT, ANY_PORT, "--curve-key", &secret, "--curve-allow", "any"]);
    let (front, back) = (proxy.endpoint(), proxy.endpoint());
    let flags = ["--curve-key", &anyone, "--curve-server", &public];
    let mut to = ops(&[&["to", &front], &flags[..]].concat());
    to.feed("\"secret news\"");
    is_served(client(&back, &flags, ""), to);
}

#[test]
fn plain_admits_only_the_right_password() {
    let scratch = Scratch::new();
    let text = "# who may read\r\n\r\nbob = other\r\nann=correct=horse\r\n";
    for contents in [text.into(), utf16(text)] {
        let (serve, endpoint) =
            server(&["--plain-passwords", &scratch.file("passwords", contents)]);
        client(&endpoint, &["--plain-user", "ann"], "other").says("refused");
        let log =
            is_served(client(&endpoint, &["--plain-user", "ann"], "correct=horse"), serve).log;
        assert!(!log.contains("horse") && !log.contains("other"), "{log}");
    }
}

#[test]
fn libzmq_logs_in_with_plain() {
    let scratch = Scratch::new();
    let (serve, endpoint) = server(&["--plain-passwords", &scratch.file("passwords", "ann=horse")]);
    let peer = Peer::new(zmq::SUB);
    peer.0.set_plain_username(Some("ann")).unwrap();
    peer.0.set_plain_password(Some("horse")).unwrap();
    peer.0.connect(&endpoint).unwrap();
    assert_eq!(peer.recv(), ["\"secret news\""]);
    serve.finish().ends(0);
}

#[test]
fn half_a_security_setting_never_opens_a_socket() {
    let scratch = Scratch::new();
    let (public, secret) = keygen(&scratch, "key");
    let passwords = scratch.file("passwords", "ann=horse\nbob hunter2\n");
    let cases: &[(&[&str], _, _)] = &[
        (&["--curve-key", &secret], 2, "--curve-allow"),
        (&["--curve-allow", "any"], 2, "--curve-key"),
        (
            &["--curve-key", &secret, "--curve-allow", "any", "--curve-server", &public],
            2,
            "choose one of",
        ),
        (
            &["--curve-key", &secret, "--curve-allow", "any", "--plain-user", "ann"],
            2,
            "choose one of",
        ),
        (&["--plain-user", "ann"], 2, "ZMQ_OPS_PASSWORD"),
        (&["--curve-key", &public, "--curve-allow", "any"], 1, ".key_secret"),
        (&["--plain-passwords", &passwords], 1, "line 2: expected user=password"),
    ];
    for (flags, status, error) in cases {
        let log =
            ops(&[&["accept", ANY_PORT], *flags].concat()).exit().ends(*status).said(error).log;
        assert!(!log.contains("listening") && !log.contains("hunter2"), "{log}");
    }
}
