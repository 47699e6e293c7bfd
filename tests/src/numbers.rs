//! Numbered messages, which show loss, repeats and disorder.

use std::{
    thread,
    time::{Duration, Instant},
};

use zmtp_mio::{Error, Event, Monitor};

use crate::{ms, pending};

pub const KIB: usize = 1024;
pub const MIB: usize = 1024 * KIB;

/// The number of the message that ends a stream.
pub const END: u64 = u64::MAX;

/// A body that starts with `number`, and ends with it too if there is room.
pub fn numbered(number: u64, size: usize) -> Vec<u8> {
    let mut body = vec![0; size];
    body[size - 8..].copy_from_slice(&number.to_be_bytes());
    body[..8].copy_from_slice(&number.to_be_bytes());
    body
}

#[track_caller]
pub fn number(body: &[u8]) -> u64 {
    assert!(body.len() < 16 || body.first_chunk::<8>() == body.last_chunk(), "a torn message");
    u64::from_be_bytes(*body.first_chunk().unwrap())
}

/// Sends numbered messages until the peer that `monitor` watches is full, and returns how many.
#[track_caller]
pub fn fill(
    monitor: &Monitor,
    size: usize,
    mut send: impl FnMut(Vec<u8>, Duration) -> zmtp_mio::Result<()>,
) -> u64 {
    let (mut sent, mut timeouts) = (0, 0);
    while sent as usize * size < 320 * MIB && timeouts < 150 {
        match send(numbered(sent, size), ms(200)) {
            Ok(()) => sent += 1,
            Err(Error::TimedOut) => {
                if pending(monitor).any(|event| matches!(event, Event::PeerFull { .. })) {
                    return sent;
                }
                timeouts += 1;
            }
            Err(error) => panic!("{error}"),
        }
    }
    panic!("no peer was full after {sent} messages");
}

/// Receives `count` messages in order. For the first `slow_for`, each takes `each`.
pub fn read_slowly(count: u64, each: Duration, slow_for: Duration, mut next: impl FnMut() -> u64) {
    let mut start = None;
    for expected in 0..count {
        assert_eq!(next(), expected);
        let due = *start.get_or_insert_with(Instant::now) + (each * expected as u32).min(slow_for);
        // Sleeping for a few microseconds takes far longer.
        let ahead = due.saturating_duration_since(Instant::now());
        if ahead > ms(2) {
            thread::sleep(ahead);
        }
    }
}
