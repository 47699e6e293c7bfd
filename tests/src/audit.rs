//! Messages whose every byte can be checked, and a receiver that checks them.

use std::{sync::LazyLock, time::Duration};

use zmtp_mio::{
    Dealer, Endpoint, Error, Options, Pull, SocketType, Stats, Sub,
    kind::{Kind, Receives},
};

use crate::{Api, Either, MIB, Sockets, ending, ms, pending};

/// The body of message `number`, of at least 8 bytes and at most 8 MiB.
pub fn patterned(number: u64, len: usize) -> Vec<u8> {
    // The period is a prime, so a piece that slips by a buffer's length shows.
    static PATTERN: LazyLock<Vec<u8>> = LazyLock::new(|| Vec::from_iter(0..251).repeat(MIB / 31));
    [&number.to_be_bytes(), &PATTERN[number as usize % 251..][..len - 8]].concat()
}

/// What is known of a message whose bytes were right.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Arrival {
    pub number: u64,
    pub len: usize,
    pub frames: usize,
}

impl Arrival {
    pub fn to_line(self) -> String {
        format!("{} {} {}", self.number, self.len, self.frames)
    }

    pub fn from_line(line: &str) -> Self {
        let mut fields = line.split(' ').map(|field| field.parse::<usize>().unwrap());
        let mut next = || fields.next().unwrap();
        Self { number: next() as u64, len: next(), frames: next() }
    }
}

/// Connects once, as a PULL, a SUB or a DEALER called `name`, and reports each message until the
/// connection has ended or `goes_on` says no. Then it closes, and returns its counts.
pub fn audit(
    api: Api,
    socket_type: SocketType,
    name: &str,
    endpoint: &Endpoint,
    queue_limit: usize,
    report: impl FnMut(Arrival),
    goes_on: impl FnMut() -> bool,
) -> Stats {
    let options = Options::new().reconnect(Duration::MAX, Duration::MAX).queue_limit(queue_limit);
    match socket_type {
        SocketType::Pull => receive(api.dialing::<Pull>(endpoint, options), report, goes_on),
        SocketType::Sub => {
            let mut socket = api.dialing::<Sub>(endpoint, options);
            socket.subscribe("").unwrap();
            receive(socket, report, goes_on)
        }
        _ => {
            let options = options.routing_id(name.parse().unwrap());
            receive(api.dialing::<Dealer>(endpoint, options), report, goes_on)
        }
    }
}

fn receive<T: Kind + Receives>(
    mut socket: Either<T>,
    mut report: impl FnMut(Arrival),
    mut goes_on: impl FnMut() -> bool,
) -> Stats {
    let (monitor, mut has_ended) = (socket.monitor(), false);
    while goes_on() {
        match socket.recv_ref_timeout(ms(5)) {
            Ok(message) => {
                let body = Vec::from_iter(message).concat();
                let number = u64::from_be_bytes(*body.first_chunk().unwrap());
                assert!(body == patterned(number, body.len()), "message {number} is damaged");
                report(Arrival { number, len: body.len(), frames: message.len() });
            }
            Err(Error::TimedOut) if has_ended => break,
            Err(Error::TimedOut) => has_ended = pending(&monitor).any(|e| ending(&e).is_some()),
            Err(error) => panic!("{error}"),
        }
    }
    socket.close().unwrap()
}
