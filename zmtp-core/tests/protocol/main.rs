//! The protocol through its public API, with no sockets and no real clock.

mod captures;
mod decoding;
mod forger;
mod handshake;
mod heartbeats;
mod keys;
mod limits;
mod messages;
mod patterns;
mod secrets;
mod simulation;
mod support;
mod tampering;
mod trie;
mod wire;
