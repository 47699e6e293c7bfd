//! Endpoints and transports: parsing, binding, connecting and undoing both.

use std::{io::ErrorKind, net::SocketAddr, path::Path, time::Duration};

use zmtp_mio::*;
use zmtp_tests::{
    conversation::{PAIRINGS, converse, samples},
    *,
};

/// Binds `wanted`, and passes a message through each endpoint that `reach` makes of the result.
fn carries<const N: usize>(wanted: &str, reach: impl Fn(&Endpoint) -> [String; N]) -> Endpoint {
    let ctx = context();
    let mut pull = ctx.socket::<Pull>().unwrap();
    let endpoint = pull.bind(wanted).unwrap();
    for way in reach(&endpoint) {
        let mut push = ctx.connected::<Push>(&way, Options::new());
        push.send(&way).unwrap();
        assert_eq!(next(&mut pull), [&way]);
        assert_eq!(pull.last_peer().unwrap().endpoint(), &endpoint);
    }
    endpoint
}

fn as_bound(endpoint: &Endpoint) -> [String; 1] {
    [endpoint.to_string()]
}

#[test]
fn endpoints_print_as_they_parse() {
    let longest = format!("ipc://{}", "x".repeat(107));
    let unchanged = [
        "tcp://127.0.0.1:5555",
        "tcp://[::1]:65535",
        "tcp://[fe80::1%lo]:1",
        "tcp://my_host-1.example:80",
        "tcp://*:*",
        "ipc:///run/app.sock",
        "ipc://relative name",
        "ipc://@abstract",
        "ipc://*",
        "inproc://a://b",
        &longest,
    ];
    let normalised =
        [("tcp://127.0.0.1:0", "tcp://127.0.0.1:*"), ("tcp://::1:5555", "tcp://[::1]:5555")];
    for (text, shown) in unchanged.map(|text| (text, text)).into_iter().chain(normalised) {
        let endpoint: Endpoint = text.parse().unwrap();
        assert_eq!(endpoint.to_string(), shown);
        assert_eq!(shown.parse(), Ok(endpoint));
    }
}

#[test]
fn a_bad_endpoint_is_quoted_with_its_fault() {
    let too_long = format!("ipc://{}", "x".repeat(108));
    let cases = [
        ("", "must start with"),
        ("127.0.0.1:5555", "must start with"),
        ("TCP://127.0.0.1:1", "must start with"),
        ("udp://127.0.0.1:1", "must start with"),
        ("tcp://127.0.0.1", "port"),
        ("tcp://127.0.0.1:", "port"),
        ("tcp://127.0.0.1:65536", "port"),
        ("tcp://127.0.0.1:-1", "port"),
        ("tcp://127.0.0.1:+1", "port"),
        ("tcp://127.0.0.1:80/path", "port"),
        ("tcp://127.0.0.1:80\n", "port"),
        ("tcp://[::1]", "port"),
        ("tcp://:80", "host"),
        ("tcp://[::1:80", "host"),
        ("tcp://two words:80", "host"),
        ("tcp://127.0.0.1:1;127.0.0.1:2", "source address"),
        ("ipc://", "empty"),
        ("ipc://@", "empty"),
        ("ipc://a\0b", "control character"),
        ("inproc://", "empty"),
        (&too_long, "107"),
    ];
    for (text, fault) in cases {
        let message = text.parse::<Endpoint>().unwrap_err().to_string();
        let cause = message.strip_prefix(&format!("bad endpoint {text:?}: "));
        assert!(cause.is_some_and(|cause| cause.contains(fault)), "{message}");
    }
}

#[test]
fn wildcards_cannot_be_connected_to() {
    let mut push = context().socket::<Push>().unwrap();
    for text in ["tcp://*:1", "tcp://127.0.0.1:*", "tcp://127.0.0.1:0", "ipc://*"] {
        assert_is!(push.connect(text), Err(Error::Endpoint(_)));
    }
}

#[test]
fn ipv4_and_ipv6_work_by_default() {
    for host in ["127.0.0.1", "[::1]"] {
        let endpoint = carries(&format!("tcp://{host}:*"), as_bound);
        let port = endpoint.port().unwrap();
        assert_eq!(endpoint.to_string(), format!("tcp://{host}:{port}"));
    }
}

#[test]
fn a_star_binds_both_families() {
    carries("tcp://*:*", |bound| {
        ["127.0.0.1", "[::1]"].map(|host| format!("tcp://{host}:{}", bound.port().unwrap()))
    });
}

#[test]
fn an_ipv4_peer_of_a_star_has_an_ipv4_address() {
    let ctx = context();
    let mut pull = ctx.socket::<Pull>().unwrap();
    let port = pull.bind("tcp://*:*").unwrap().port().unwrap();
    let address = SocketAddr::from(([127, 0, 0, 1], port));
    let _push = ctx.connected::<Push>(address, Options::new());
    let peer = expect_event!(pull.monitor(), Event::HandshakeDone { peer } => peer.clone());
    assert_eq!(peer.address().unwrap().ip(), address.ip());
}

#[test]
fn host_names_bind_and_connect() {
    carries("tcp://localhost:*", |bound| [format!("tcp://localhost:{}", bound.port().unwrap())]);
}

#[test]
#[cfg(target_os = "linux")]
fn an_interface_name_binds() {
    let endpoint = carries("tcp://lo:*", as_bound);
    assert!(endpoint.to_string().starts_with("tcp://127.0.0.1:"));
}

#[test]
#[cfg(target_os = "linux")]
fn an_abstract_name_is_free_again_after_close() {
    let name = format!("ipc://@zmtp-test-{}", std::process::id());
    for _ in 0..2 {
        assert_eq!(carries(&name, as_bound).to_string(), name);
    }
}

#[test]
fn an_ipc_file_is_removed_at_close() {
    let folder = tempfile::tempdir().unwrap();
    for wanted in [&format!("ipc://{}/a b", folder.path().display()), "ipc://*"] {
        let exists = |endpoint: &Endpoint| Path::new(&endpoint.to_string()[6..]).exists();
        let endpoint = carries(wanted, |bound| {
            assert!(exists(bound));
            as_bound(bound)
        });
        assert!(!exists(&endpoint));
    }
}

#[test]
fn an_endpoint_in_use_is_an_error_that_names_it() {
    let ctx = context();
    for wanted in [TCP, "ipc://*", "inproc://taken"] {
        let [mut first, mut second] = [(); 2].map(|()| ctx.socket::<Pull>().unwrap());
        let taken = first.bind(wanted).unwrap();
        assert_is!(
            second.bind(&taken),
            Err(Error::Bind { endpoint, source })
                if endpoint == taken && source.kind() == ErrorKind::AddrInUse
        );
        first.unbind(&taken).unwrap();
        second.bind(&taken).unwrap();
    }
}

#[test]
fn every_pair_converses_over_inproc() {
    let (ctx, messages) = (context(), samples(10_000_000));
    for (n, (first, second)) in PAIRINGS.into_iter().enumerate() {
        for api in [Api::Blocking, Api::Async] {
            let mut one = Party::announcing(&ctx, api, first, "one", Options::new());
            let mut other = Party::announcing(&ctx, api, second, "other", Options::new());
            let events = one.monitor();
            let endpoint = one.socket.bind(&format!("inproc://{n}-{api:?}"));
            other.socket.connect(&endpoint);
            expect_event!(events, Event::HandshakeDone { .. });
            converse(&mut one, &mut other, &messages);
        }
    }
}

#[test]
fn inproc_connects_before_bind_and_again_after_a_rebind() {
    let (ctx, endpoint) = (context(), "inproc://later".parse::<Endpoint>().unwrap());
    // Binding itself must bring the connection about, not a retry.
    let an_hour = Duration::from_secs(3600);
    let mut push = ctx.dialing::<Push>(&endpoint, Options::new().reconnect(an_hour, an_hour));
    let events = push.monitor();
    for round in ["first", "second", "third"] {
        push.send_timeout(round, PATIENCE).unwrap();
        let mut pull = ctx.socket::<Pull>().unwrap();
        pull.bind(&endpoint).unwrap();
        assert_eq!(next(&mut pull), [round]);
        pull.close().unwrap();
        expect_event!(events, Event::Disconnected { .. });
    }
}

#[test]
fn inproc_names_belong_to_their_context() {
    let mut pull = context().socket::<Pull>().unwrap();
    let endpoint = pull.bind("inproc://private").unwrap();
    let push = context().dialing::<Push>(&endpoint, Options::new());
    expect_event!(push.monitor(), Event::Retrying { .. });
    assert_eq!((push.peers(), pull.peers()), (0, 0));
}

#[test]
fn both_sides_name_both_types_of_an_illegal_pair() {
    let ctx = context();
    for wanted in [TCP, "ipc://*", "inproc://mismatch"] {
        let mut sub = ctx.socket::<Sub>().unwrap();
        let push = ctx.dialing::<Push>(&sub.bind(wanted).unwrap(), Options::new());
        let failures = [sub.monitor(), push.monitor()].map(|m| next_failure(&m).to_string());
        assert_eq!(failures[0], "a SUB socket cannot talk to a PUSH socket");
        assert_eq!(failures[1], "a PUSH socket cannot talk to a SUB socket");
    }
}

#[test]
fn one_socket_binds_and_connects_many_times() {
    let ctx = context();
    let mut pull = ctx.socket::<Pull>().unwrap();
    let mut pushes = Vec::new();
    for wanted in [TCP, "ipc://*", "inproc://a"] {
        pushes.push(ctx.dialing::<Push>(&pull.bind(wanted).unwrap(), Options::new()));
    }
    for wanted in [TCP, "ipc://*", "inproc://b"] {
        let mut push = ctx.socket::<Push>().unwrap();
        let endpoint = push.bind(wanted).unwrap();
        pull.connect(&endpoint).unwrap();
        pull.connect(&endpoint).unwrap();
        pushes.push(push);
    }
    for (n, push) in (0..).zip(&mut pushes) {
        push.send(numbered(n, 8)).unwrap();
        assert_eq!(number(&next(&mut pull)[0]), n);
    }
    assert_eq!(pull.peers(), 6);
}

#[test]
fn unbind_ends_only_that_endpoints_connections_and_loses_nothing() {
    let ctx = context();
    let (mut push, leaving_at) = ctx.bound::<Push>(TCP, Options::new());
    let mut leaving = ctx.connected::<Pull>(&leaving_at, Options::new());
    (0..1000).for_each(|n| push.send(numbered(n, 100)).unwrap());
    let mut staying = ctx.connected::<Pull>(&push.bind(TCP).unwrap(), Options::new());

    push.unbind(&leaving_at).unwrap();
    push.send("after").unwrap();
    assert_eq!(next(&mut staying), ["after"]);
    (0..1000).for_each(|n| assert_eq!(number(&next(&mut leaving)[0]), n));
    expect_event!(leaving.monitor(), Event::Disconnected { reason: Reason::ClosedByPeer, .. });
    assert_is!(push.unbind(&leaving_at), Err(Error::UnknownEndpoint(_)));
}

#[test]
fn disconnect_delivers_what_was_sent_and_can_be_undone() {
    let ctx = context();
    let (mut pull, endpoint) = ctx.bound::<Pull>(TCP, Options::new());
    let mut push = ctx.connected::<Push>(&endpoint, Options::new());
    (0..1000).for_each(|n| push.send(numbered(n, 100)).unwrap());
    push.disconnect(&endpoint).unwrap();
    assert_eq!(push.peers(), 0);
    assert_is!(push.try_send("nowhere to go"), Err(Error::WouldBlock));
    assert_is!(push.disconnect(&endpoint), Err(Error::UnknownEndpoint(_)));
    (0..1000).for_each(|n| assert_eq!(number(&next(&mut pull)[0]), n));
    expect_event!(
        push.monitor(),
        Event::Disconnected { reason: Reason::ClosedByUs, dropped: 0, .. }
    );

    push.connect(&endpoint).unwrap();
    push.send("again").unwrap();
    assert_eq!(next(&mut pull), ["again"]);
}
