//! The messages of a script, and what must be true of each that arrives.

use std::collections::{BTreeMap, BTreeSet};

use zmtp_core::socket::PeerId;

use crate::Id;

const TOPICS: &[u8] = b"abc";

pub(super) fn topic(number: usize) -> &'static [u8] {
    std::slice::from_ref(&TOPICS[number % TOPICS.len()])
}

/// Messages are numbered in the order that they were sent, whoever sent them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Number(usize);

#[derive(Default)]
pub(super) struct Mail {
    letters: Vec<Letter>,
    /// The latest number from each sender on each connection of each receiver.
    latest: BTreeMap<(Id, Option<PeerId>, Id), Number>,
}

struct Letter {
    sender: Id,
    size: usize,
    receivers: BTreeSet<(Id, Option<PeerId>)>,
}

impl Mail {
    /// The body that the message `ahead` places after the last will have.
    pub(super) fn body(&self, ahead: usize, size: usize) -> Vec<u8> {
        body(self.letters.len() + ahead, size)
    }

    /// Notes that the next message was accepted.
    pub(super) fn post(&mut self, sender: Id, size: usize) -> Number {
        self.letters.push(Letter { sender, size, receivers: BTreeSet::new() });
        Number(self.letters.len() - 1)
    }

    /// Checks that a body is whole, and has not come to this receiver before, or by this `way`.
    pub(super) fn receive(&mut self, receiver: Id, way: Option<PeerId>, received: &[u8]) -> Number {
        let number = u32::from_be_bytes(received[1..5].try_into().unwrap()) as usize;
        let letter = &mut self.letters[number];
        assert!(received == body(number, letter.size), "message {number} is damaged");
        assert!(letter.receivers.insert((receiver, way)), "message {number} came twice");
        Number(number)
    }

    pub(super) fn check_order(&mut self, receiver: Id, connection: Option<PeerId>, number: Number) {
        let before = self.latest.insert((receiver, connection, self.sender(number)), number);
        assert!(before < Some(number), "{number:?} came after {before:?}");
    }

    pub(super) fn sender(&self, number: Number) -> Id {
        self.letters[number.0].sender
    }

    /// How many have received it. An answered request counts at its server and at its client.
    pub(super) fn receptions(&self, number: Number) -> usize {
        self.letters[number.0].receivers.len()
    }

    pub(super) fn bytes_not_from(&self, sender: Id) -> usize {
        self.letters.iter().filter(|letter| letter.sender != sender).map(|letter| letter.size).sum()
    }

    pub(super) fn numbers(&self) -> impl Iterator<Item = Number> {
        (0..self.letters.len()).map(Number)
    }
}

fn body(number: usize, size: usize) -> Vec<u8> {
    let mut body = vec![number as u8; size];
    body[..1].copy_from_slice(topic(number));
    body[1..5].copy_from_slice(&(number as u32).to_be_bytes());
    body
}
