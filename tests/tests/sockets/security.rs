//! Who gets in, what the server learns of them, and what the others are told.

use std::{
    fs,
    sync::{Mutex, mpsc},
};

use zmtp_mio::{
    keys::{KeyError, KeyFileFault, SecretKey},
    *,
};
use zmtp_tests::*;

fn secured(security: Security) -> Options {
    Options::new().security(security)
}

fn login(user: &str, password: &str) -> Options {
    secured(Security::plain_client(Login::new(user, password).unwrap()))
}

fn key() -> SecretKey {
    keys::generate().unwrap()
}

fn curve_client(client: &SecretKey, server: &SecretKey) -> Options {
    secured(Security::curve_client(client.clone(), server.public_key()))
}

/// Has `bad` try to send and then `good`, and returns why the server and `bad` say that it failed.
fn turn_away(server: Security, bad: Options, good: Options) -> [String; 2] {
    let ctx = context();
    let (mut pull, endpoint) = ctx.bound::<Pull>(TCP, secured(server));
    let mut intruder = ctx.dialing::<Push>(&endpoint, bad);
    intruder.send("bad").unwrap();
    let reasons = [pull.monitor(), intruder.monitor()].map(|m| next_failure(&m).to_string());
    assert_is!(intruder.close_timeout(BRIEFLY), Err(Error::Unsent { messages: 1, .. }));

    let mut push = ctx.dialing::<Push>(&endpoint, good);
    push.send("good").unwrap();
    assert_eq!(next(&mut pull), ["good"]);
    assert_eq!(pull.close().unwrap().discarded, 0);
    reasons
}

#[track_caller]
fn assert_refused([server, client]: [String; 2]) {
    assert_eq!(server, "the peer's credentials were refused");
    assert!(client.ends_with("(credentials not accepted)"), "{client}");
}

#[test]
fn a_wrong_login_is_refused_and_the_next_client_served() {
    let known = [("ann", "secret"), ("bob", "other")].map(|(u, p)| Login::new(u, p).unwrap());
    let server = Security::plain_server(Admit::logins(known));
    for (user, password) in [("ann", "other"), ("ann", "secre"), ("ann", ""), ("eve", "secret")] {
        assert_refused(turn_away(server.clone(), login(user, password), login("ann", "secret")));
    }
}

#[test]
fn an_unknown_key_is_refused_and_the_next_client_served() {
    let (server, known) = (key(), key());
    let security = Security::curve_server(server.clone(), Admit::keys([known.public_key()]));
    assert_refused(turn_away(
        security,
        curve_client(&key(), &server),
        curve_client(&known, &server),
    ));
}

#[test]
fn both_sides_name_a_wrong_server_key() {
    let server = key();
    let security = Security::curve_server(server.clone(), Admit::any());
    for reason in turn_away(security, curve_client(&key(), &key()), curve_client(&key(), &server)) {
        assert!(reason.contains("wrong server key"), "{reason}");
    }
}

#[test]
fn no_mechanism_falls_back_to_another() {
    let server = key();
    let mechanisms = [
        ("NULL", Security::default(), Options::new()),
        ("PLAIN", Security::plain_server(Admit::any()), login("ann", "secret")),
        (
            "CURVE",
            Security::curve_server(server.clone(), Admit::any()),
            curve_client(&key(), &server),
        ),
    ];
    for (ours, security, good) in &mechanisms {
        for (theirs, _, bad) in mechanisms.iter().filter(|(name, ..)| name != ours) {
            let differ =
                |a, b| format!("security mechanisms differ: ours is {a}, the peer's is {b}");
            let reasons = turn_away(security.clone(), bad.clone(), good.clone());
            assert_eq!(reasons, [differ(ours, theirs), differ(theirs, ours)]);
        }
    }
}

#[test]
fn a_rule_for_the_other_mechanism_is_an_error() {
    let mismatches = [
        Security::plain_server(Admit::keys([key().public_key()])),
        Security::curve_server(key(), Admit::logins([Login::new("ann", "").unwrap()])),
    ];
    for security in mismatches {
        assert_is!(context().socket_with::<Pull>(secured(security)), Err(Error::AdmitMismatch));
    }
}

#[test]
fn a_callback_that_panics_refuses() {
    let admit = Admit::with(|client| match &client.credentials {
        Credentials::Plain(login) if login.user() == b"ann" => Some("ann".into()),
        _ => panic!("the directory is down"),
    });
    assert_refused(turn_away(Security::plain_server(admit), login("eve", ""), login("ann", "")));
}

#[test]
fn a_slow_callback_holds_up_no_other_connection() {
    let ((entered, has_entered), (release, released)) = (mpsc::channel(), mpsc::channel());
    let released = Mutex::new(released);
    let admit = Admit::with(move |client| {
        if matches!(&client.credentials, Credentials::Plain(login) if login.user() == b"slow") {
            entered.send(()).unwrap();
            released.lock().unwrap().recv_timeout(PATIENCE).unwrap()
        }
        Some(format!("user at {}", client.address?))
    });
    let ctx = context();
    let (mut pull, endpoint) = ctx.bound::<Pull>(TCP, secured(Security::plain_server(admit)));
    let mut slow = ctx.dialing::<Push>(&endpoint, login("slow", ""));
    slow.send("slow").unwrap();
    has_entered.recv_timeout(PATIENCE).unwrap();

    let mut quick = ctx.dialing::<Push>(&endpoint, login("quick", ""));
    quick.send("quick").unwrap();
    assert_eq!(next(&mut pull), ["quick"]);
    release.send(()).unwrap();
    assert_eq!(next(&mut pull), ["slow"]);
    let peer = pull.last_peer().unwrap();
    assert_eq!(peer.user_id().unwrap(), format!("user at {}", peer.address().unwrap()));
}

#[test]
fn each_message_comes_with_its_own_senders_user_id() {
    let (ctx, server) = (context(), key());
    let security = Security::curve_server(server.clone(), Admit::any());
    let (mut pull, endpoint) = ctx.bound::<Pull>(TCP, secured(security));
    for client in [key(), key(), key()] {
        let claims = curve_client(&client, &server).property("X-User-Id", "root");
        let mut push = ctx.dialing::<Push>(&endpoint, claims);
        (0..100).for_each(|_| push.send(client.public_key().to_string()).unwrap());
        push.close().unwrap();
    }
    for _ in 0..300 {
        let message = next(&mut pull);
        assert_eq!(message, [pull.last_peer().unwrap().user_id().unwrap()]);
    }
}

#[test]
fn a_responder_knows_its_client_even_if_the_server_connected() {
    let server = secured(Security::plain_server(Admit::any()));
    let (mut req, mut rep) = context().joined_with::<Req, Rep>(TCP, login("ann", ""), server);
    let _pending = req.send("who am I?").unwrap();
    let (_, responder) = rep.recv_timeout(PATIENCE).unwrap();
    assert_eq!(responder.peer().user_id(), Some("ann"));
}

#[test]
fn secrets_stay_out_of_debug_output_and_events() {
    let (server, client) = (key(), key());
    let known = Login::new("ann", "hunter2").unwrap();
    let cases = [
        (Security::plain_server(Admit::logins([known])), login("ann", "hunter2")),
        (Security::curve_server(server.clone(), Admit::any()), curve_client(&client, &server)),
    ];
    let mut shown = String::new();
    for (security, options) in cases {
        shown += &format!("{security:?} {options:?}");
        let (pull, push) = context().joined_with::<Pull, Push>(TCP, secured(security), options);
        shown += &format!("{pull:?} {push:?}");
        let monitors = [pull.monitor(), push.monitor()];
        drop((pull, push));
        shown.extend(monitors.into_iter().flatten().map(|event| format!("{event} {event:?}")));
    }
    assert!(shown.contains("ann") && shown.contains(&client.public_key().to_string()));
    let texts = [&*server.expose_z85(), &*client.expose_z85(), "hunter2"];
    let bytes = [&server.expose_bytes()[..], client.expose_bytes(), b"hunter2"];
    let listed = bytes.map(|bytes| format!("{bytes:?}").replace(['[', ']'], ""));
    for secret in texts.into_iter().chain(listed.iter().map(String::as_str)) {
        assert!(!shown.contains(secret));
    }
}

#[test]
fn key_files_round_trip_and_are_never_overwritten() {
    let (folder, key) = (tempfile::tempdir().unwrap(), key());
    let name = folder.path().join("node.1");
    let [public, secret] = keys::write_pair(&name, &key).unwrap();
    assert!(public.ends_with("node.1.key") && secret.ends_with("node.1.key_secret"));
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&fs::metadata(&secret).unwrap()) & 0o777,
        0o600
    );
    assert!(!fs::read_to_string(&public).unwrap().contains(&*key.expose_z85()));

    keys::write_pair(&name, &self::key()).unwrap_err();
    assert_eq!(keys::read_public(&public).unwrap(), key.public_key());
    assert_eq!(keys::read_folder(folder.path()).unwrap(), [key.public_key()]);
    assert_is!(keys::read_secret(&public).unwrap_err().fault, KeyFileFault::NotSecret);

    fs::remove_file(&public).unwrap();
    keys::write_pair(&name, &self::key()).unwrap_err();
    assert!(!public.exists());
    assert_eq!(keys::read_secret(&secret).unwrap().expose_bytes(), key.expose_bytes());
    assert_is!(keys::read_folder(folder.path()).unwrap_err().fault, KeyFileFault::EmptyFolder);
}

#[test]
fn a_key_file_reads_the_same_however_an_editor_saved_it() {
    let (folder, key) = (tempfile::tempdir().unwrap(), key());
    let [_, path] = keys::write_pair(folder.path().join("k"), &key).unwrap();
    let text = format!("\u{feff}{}", fs::read_to_string(&path).unwrap().replace('\n', "\r\n"));
    let versions = [
        text.clone().into_bytes(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        [b"# caf\xe9\n", &text.as_bytes()[3..]].concat(),
    ];
    for bytes in versions {
        fs::write(&path, bytes).unwrap();
        assert_eq!(keys::read_secret(&path).unwrap().expose_bytes(), key.expose_bytes());
    }
}

#[test]
fn a_bad_key_file_is_named_with_its_fault() {
    let folder = tempfile::tempdir().unwrap();
    keys::write_pair(folder.path().join("good"), &key()).unwrap();
    let path = folder.path().join("bad.key");
    assert_is!(keys::read_public(&path).unwrap_err().fault, KeyFileFault::Io(_));
    let fault_of = |contents: &str| {
        fs::write(&path, contents).unwrap();
        let error = keys::read_folder(folder.path()).unwrap_err();
        assert!(error.to_string().starts_with(path.to_str().unwrap()), "{error}");
        error.fault
    };
    assert_is!(fault_of(""), KeyFileFault::Key(KeyError::NoKey));
    assert_is!(fault_of("curve\n public-key = \"cut\""), KeyFileFault::Key(KeyError::NotZ85));
    assert_is!(fault_of(&"#".repeat(100_000)), KeyFileFault::TooLarge);
}
