//! The bytes that are sent, and what the receiver expects of them.

use anyhow::{Result, bail};

use crate::{Digest, Pattern, Sizes, Work};

/// A CURVE key pair, for benchmarks only.
pub struct Keys {
    pub secret: [u8; 32],
    pub public: [u8; 32],
}

pub const SERVER_KEYS: Keys = Keys {
    secret: [1; 32],
    public: [
        164, 224, 146, 146, 182, 81, 194, 120, 185, 119, 44, 86, 159, 95, 169, 187, 19, 217, 6,
        180, 106, 182, 140, 157, 249, 220, 43, 68, 9, 248, 162, 9,
    ],
};

pub const CLIENT_KEYS: Keys = Keys {
    secret: [2; 32],
    public: [
        206, 141, 58, 209, 204, 182, 51, 236, 123, 112, 193, 120, 20, 165, 199, 110, 205, 2, 150,
        133, 5, 13, 52, 71, 69, 186, 5, 135, 14, 88, 125, 89,
    ],
};

pub(crate) const TOPIC: &[u8] = b"logs/firewall";

/// Sent until every receiver has had one. It and `GO` are shorter than any real message.
pub(crate) const PROBE: &[u8] = b"probe";
pub(crate) const GO: &[u8] = b"probe, go";

/// With [`Pattern::Prefixes`], one message in this many matches.
pub(crate) const MATCH_EVERY: usize = 100;

/// The bodies that a sender repeats. All differ and their number is prime, so a receiver that
/// follows along notices what is lost, repeated or out of order.
pub(crate) fn cycle(work: Work) -> Vec<&'static [u8]> {
    if let Pattern::Prefixes(prefixes) = work.pattern {
        return sparse_matches(prefixes, work.sizes);
    }
    let largest = work.sizes.largest();
    let count = if largest > 1 << 16 { 7 } else { 1021 };
    // Overlapping slices of one buffer, so that the source stays in the cache.
    let words = (0..count + largest / 8 + 1).map(|n| scramble(n).to_le_bytes());
    let pool = words.collect::<Vec<_>>().into_flattened().leak();
    let size = |n| work.sizes.at(scramble(n) as f64 / u64::MAX as f64);
    (0..count).map(|n| &pool[8 * n..][..size(n)]).collect()
}

fn sparse_matches(prefixes: usize, sizes: Sizes) -> Vec<&'static [u8]> {
    let topic = |n: usize| match n % MATCH_EVERY {
        0 => prefix(n % prefixes),
        _ => prefix(n + prefixes),
    };
    (0..101 * MATCH_EVERY).map(|n| padded(topic(n), sizes)).collect()
}

/// What each subscriber asks for. The last matches the probes, which thus arrive only once all the
/// others are in force.
pub(crate) fn subscriptions(pattern: Pattern) -> Vec<&'static [u8]> {
    match pattern {
        Pattern::Prefixes(count) => (0..count).map(prefix).chain([PROBE]).collect(),
        Pattern::Topic => vec![TOPIC, PROBE],
        _ => vec![b""],
    }
}

fn prefix(n: usize) -> &'static [u8] {
    let prefix = format!("hosts/{:012x}/", scramble(n) >> 16);
    prefix.leak().as_bytes()
}

/// A body whose checksum is `number`.
pub(crate) fn numbered(number: u64, sizes: Sizes) -> &'static [u8] {
    padded(&number.to_le_bytes(), sizes)
}

fn padded(head: &[u8], sizes: Sizes) -> &'static [u8] {
    let mut body = head.to_vec();
    body.resize(sizes.largest(), 0);
    body.leak()
}

/// SplitMix64.
fn scramble(n: usize) -> u64 {
    let n = (n as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let n = (n ^ (n >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let n = (n ^ (n >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    n ^ (n >> 31)
}

/// A receiver's place in the [`cycle`].
#[derive(Clone, Copy)]
pub(crate) struct Expected {
    digests: &'static [Digest],
    next: usize,
}

impl Expected {
    pub(crate) fn new(work: Work) -> Self {
        let (start, step) = match work.pattern {
            Pattern::Topic => (Digest::of(TOPIC), 1),
            Pattern::Prefixes(_) => (Digest::default(), MATCH_EVERY),
            _ => (Digest::default(), 1),
        };
        let bodies = cycle(work).into_iter().step_by(step);
        Self::of(bodies.map(|body| start.and(body)))
    }

    pub(crate) fn of(digests: impl Iterator<Item = Digest>) -> Self {
        let digests = digests.collect::<Vec<_>>().leak();
        Self { digests, next: 0 }
    }

    #[inline]
    pub(crate) fn check(&mut self, got: Digest) -> Result<()> {
        let expected = self.digests[self.next];
        if got != expected {
            return mismatch(expected.len, got.len);
        }
        self.next += 1;
        if self.next == self.digests.len() {
            self.next = 0;
        }
        Ok(())
    }
}

#[cold]
fn mismatch(expected: usize, got: usize) -> Result<()> {
    bail!("a message was lost or damaged: got {got} bytes that are not the {expected} due next")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Calls, Security, Transport};

    #[test]
    fn the_check_passes_a_whole_stream_and_notices_a_gap() {
        let work = Work {
            pattern: Pattern::Pipeline,
            sizes: Sizes::Fixed(16),
            transport: Transport::Tcp,
            security: Security::Null,
            calls: Calls::Any,
        };
        let bodies = cycle(work);
        let mut expected = Expected::new(work);
        for body in bodies.iter().chain(&bodies) {
            expected.check(Digest::of(body)).unwrap();
        }
        for later in &bodies[1..] {
            assert!(expected.check(Digest::of(later)).is_err());
        }
        assert!(expected.check(Digest::of(&bodies[0][..15])).is_err());
    }
}
