use std::{
    thread,
    time::{Duration, Instant},
};

use zmtp_mio::{
    kind::{Kind, Receives, Sends},
    *,
};
pub(crate) use zmtp_tests::PATIENCE;

pub(crate) const TCP: &str = "tcp://127.0.0.1:*";

/// The timeout of a call that is meant to time out.
pub(crate) const BRIEFLY: Duration = Duration::from_millis(30);

/// Unlike `assert!(matches!(..))`, it shows the value.
macro_rules! assert_is {
    ($value:expr, $pattern:pat $(if $guard:expr)?) => {
        match $value {
            $pattern $(if $guard)? => {}
            other => panic!("expected {}, got {other:?}", stringify!($pattern)),
        }
    };
}
pub(crate) use assert_is;

/// Waits for an event that matches a pattern, and gives what is after the arrow.
macro_rules! expect_event {
    ($monitor:expr, $pattern:pat $(if $guard:expr)? $(=> $picked:expr)?) => {
        zmtp_tests::await_event(&$monitor, |event| match event {
            $pattern $(if $guard)? => Some({ $($picked)? }),
            _ => None,
        })
    };
}
pub(crate) use expect_event;

pub(crate) fn context() -> Context {
    Context::new().unwrap()
}

pub(crate) fn bound<T: Kind>(ctx: &Context, options: Options) -> (Socket<T>, Endpoint) {
    let mut socket = ctx.socket_with(options).unwrap();
    let endpoint = socket.bind(TCP).unwrap();
    (socket, endpoint)
}

/// A socket that has started to connect.
pub(crate) fn dialing<T: Kind>(ctx: &Context, options: Options, to: &Endpoint) -> Socket<T> {
    let mut socket = ctx.socket_with(options).unwrap();
    socket.connect(to).unwrap();
    socket
}

/// A socket that has finished its side of the handshake.
pub(crate) fn connected<T: Kind>(ctx: &Context, options: Options, to: &Endpoint) -> Socket<T> {
    let mut socket = dialing(ctx, options, to);
    socket.wait_for_peers(1, PATIENCE).unwrap();
    socket
}

/// Two sockets, of which the first has bound, that have both finished their handshake.
pub(crate) fn joined_with<A: Kind, B: Kind>(a: Options, b: Options) -> (Socket<A>, Socket<B>) {
    let ctx = context();
    let (mut first, endpoint) = bound::<A>(&ctx, a);
    let second = connected(&ctx, b, &endpoint);
    first.wait_for_peers(1, PATIENCE).unwrap();
    (first, second)
}

pub(crate) fn joined<A: Kind, B: Kind>() -> (Socket<A>, Socket<B>) {
    joined_with(Options::new(), Options::new())
}

pub(crate) fn named(id: &str) -> Options {
    Options::new().routing_id(id.parse().unwrap())
}

pub(crate) fn small_queue() -> Options {
    Options::new().queue_limit(4096)
}

#[track_caller]
pub(crate) fn next<T: Receives>(socket: &mut Socket<T>) -> Message {
    socket.recv_timeout(PATIENCE).unwrap()
}

/// A message of `len` bytes that starts with `n`.
pub(crate) fn numbered(n: u64, len: usize) -> Vec<u8> {
    let mut body = vec![0; len];
    body[..8].copy_from_slice(&n.to_be_bytes());
    body
}

pub(crate) fn number(frame: &[u8]) -> u64 {
    u64::from_be_bytes(frame[..8].try_into().unwrap())
}

/// Sends numbered messages until the socket has had no room for a while, and returns how many.
pub(crate) fn fill<T: Sends>(socket: &mut Socket<T>) -> u64 {
    let is_refused = |&n: &u64| match socket.send_timeout(numbered(n, 16 << 10), 5 * BRIEFLY) {
        Err(Error::TimedOut) => true,
        sent => sent.map(|()| false).unwrap(),
    };
    (0..20_000).find(is_refused).expect("it never filled up")
}

/// Waits for a state that no event announces.
#[track_caller]
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "it did not come about");
        thread::park_timeout(Duration::from_millis(1));
    }
}

/// The protocol error that ends the next connection to fail.
#[track_caller]
pub(crate) fn next_failure(monitor: &Monitor) -> ProtocolError {
    expect_event!(
        monitor,
        Event::HandshakeFailed { reason: Reason::Protocol(error), .. }
        | Event::Disconnected { reason: Reason::Protocol(error), .. } => error.clone()
    )
}
