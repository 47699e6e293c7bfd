#[macro_use]
mod suite;

pub(crate) mod gauges;
mod party;
mod process;
pub(crate) mod raw;
mod relay;

use std::{
    net::{Ipv4Addr, TcpListener},
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use zmtp_mio::{Context, Error, Event, Monitor, Options, Reason, Socket, kind::Kind};
pub(crate) use zmtp_tests::{PATIENCE, await_event};

pub(crate) use self::{
    party::{BOTH, PAIRS, Party, Peer},
    process::Process,
    raw::Raw,
    relay::Relay,
    suite::Suite,
};

pub(crate) const KIB: usize = 1024;
pub(crate) const MIB: usize = 1024 * KIB;

pub(crate) const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Transport {
    Tcp,
    Ipc,
    Inproc,
}

/// The transports that reach another process.
pub(crate) const WIRES: [Transport; 2] = [Transport::Tcp, Transport::Ipc];
pub(crate) const TRANSPORTS: [Transport; 3] = [Transport::Tcp, Transport::Ipc, Transport::Inproc];

impl Transport {
    /// A new endpoint on which nothing listens.
    pub(crate) fn vacant(self) -> String {
        static TAKEN: Mutex<Vec<String>> = Mutex::new(Vec::new());
        let mut taken = TAKEN.lock().unwrap();
        loop {
            let endpoint = match self {
                Self::Tcp => format!("tcp://{}", listener().local_addr().unwrap()),
                Self::Ipc => format!("ipc://{}/{}", std::env::temp_dir().display(), taken.len()),
                Self::Inproc => format!("inproc://{}", taken.len()),
            };
            if !taken.contains(&endpoint) {
                taken.push(endpoint.clone());
                return endpoint;
            }
        }
    }
}

/// Listens on a loopback address that is this process's alone, so that no other test can take the
/// port while it is vacant.
pub(crate) fn listener() -> TcpListener {
    let address = Ipv4Addr::from_bits(0x7f40_0000 + std::process::id());
    TcpListener::bind((address, 0)).unwrap()
}

/// The defaults, but quick to reconnect.
pub(crate) fn eager() -> Options {
    Options::new().reconnect(ms(5), ms(50))
}

/// A socket with a context of its own, bound to a new endpoint.
pub(crate) fn bound<T: Kind>(transport: Transport, options: Options) -> (Socket<T>, String) {
    let mut socket = Context::new().unwrap().socket_with(options).unwrap();
    let endpoint = transport.vacant();
    socket.bind(&endpoint).unwrap();
    (socket, endpoint)
}

/// A socket with a context of its own, connecting to `endpoint`.
pub(crate) fn connected<T: Kind>(endpoint: &str, options: Options) -> Socket<T> {
    let mut socket = Context::new().unwrap().socket_with(options).unwrap();
    socket.connect(endpoint).unwrap();
    socket
}

/// Two sockets of one context, the first bound and the second connected to it.
pub(crate) fn joined<A: Kind, B: Kind>(transport: Transport) -> (Socket<A>, Socket<B>) {
    let context = Context::new().unwrap();
    let (mut a, mut b) = (context.socket::<A>().unwrap(), context.socket::<B>().unwrap());
    b.connect(a.bind(transport.vacant()).unwrap()).unwrap();
    a.wait_for_peers(1, PATIENCE).unwrap();
    (a, b)
}

/// The number of the message that ends a stream.
pub(crate) const END: u64 = u64::MAX;

/// A body that has `number` at both ends.
pub(crate) fn numbered(number: u64, size: usize) -> Vec<u8> {
    let mut body = vec![0; size];
    body[..8].copy_from_slice(&number.to_be_bytes());
    body[size - 8..].copy_from_slice(&number.to_be_bytes());
    body
}

pub(crate) fn number(body: &[u8]) -> u64 {
    assert_eq!(body.first_chunk::<8>(), body.last_chunk(), "a torn message");
    u64::from_be_bytes(*body.first_chunk().unwrap())
}

/// Sends numbered messages until the peer that `monitor` watches is full, and returns how many.
pub(crate) fn fill(
    monitor: &Monitor,
    size: usize,
    mut send: impl FnMut(Vec<u8>, Duration) -> zmtp_mio::Result<()>,
) -> u64 {
    let (mut sent, mut was_full) = (0, false);
    loop {
        match send(numbered(sent, size), ms(200)) {
            Ok(()) => sent += 1,
            Err(Error::TimedOut) => {
                was_full |= pending(monitor).any(|event| matches!(event, Event::PeerFull { .. }));
                if was_full {
                    return sent;
                }
            }
            Err(error) => panic!("{error}"),
        }
    }
}

/// The events so far.
pub(crate) fn pending(monitor: &Monitor) -> impl Iterator<Item = Event> {
    std::iter::from_fn(|| monitor.try_recv().ok())
}

/// Why a connection ended, if that is what `event` says.
pub(crate) fn ending(event: &Event) -> Option<Reason> {
    match event {
        Event::Disconnected { reason, .. } | Event::HandshakeFailed { reason, .. } => {
            Some(reason.clone())
        }
        _ => None,
    }
}

/// Waits for an event that matches a pattern.
macro_rules! expect_event {
    ($monitor:expr, $pattern:pat) => {
        zmtp_tests::await_event($monitor, |event| matches!(event, $pattern).then_some(()))
    };
}

/// Waits for a figure that no event announces, such as memory in use, to fall to `bound`.
#[track_caller]
pub(crate) fn falls_to(what: &str, bound: usize, mut measure: impl FnMut() -> usize) {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let figure = measure();
        if figure <= bound {
            return println!("{what}: {figure}");
        }
        assert!(Instant::now() < deadline, "{what}: {figure}, not {bound}");
        thread::sleep(ms(20));
    }
}
