//! A peer that writes whatever bytes a case wants.

use std::{
    io::{Read, Write},
    net::TcpStream,
    time::Duration,
};

use socket2::SockRef;
use zmtp_core::wire::frame::{self, Kind};
use zmtp_mio::Endpoint;

use crate::{PATIENCE, address};

pub fn greeting() -> Vec<u8> {
    let mut greeting = b"\xff\0\0\0\0\0\0\0\0\x7f\x03\x01NULL".to_vec();
    greeting.resize(64, 0);
    greeting
}

pub fn handshake(socket_type: &str) -> Vec<u8> {
    let len = (socket_type.len() as u32).to_be_bytes();
    let property = [b"\x0bSocket-Type", &len[..], socket_type.as_bytes()].concat();
    [greeting(), command("READY", &property)].concat()
}

pub fn command(name: &str, data: &[u8]) -> Vec<u8> {
    let (mut bytes, body) = (Vec::new(), [&[name.len() as u8], name.as_bytes(), data].concat());
    frame::put(&mut bytes, Kind::Command, &body);
    bytes
}

pub fn subscription(prefix: &[u8]) -> Vec<u8> {
    command("SUBSCRIBE", prefix)
}

pub fn message(frames: &[&[u8]]) -> Vec<u8> {
    let mut bytes = Vec::new();
    frame::put_message(&mut bytes, frames);
    bytes
}

/// The header of a long frame, of a command or else of data.
pub fn announce(kind: Kind, len: u64) -> Vec<u8> {
    let flags = if kind == Kind::Command { 6 } else { 2 };
    [&[flags], &len.to_be_bytes()[..]].concat()
}

pub struct Raw(pub TcpStream);

impl Raw {
    pub fn new(stream: TcpStream) -> Self {
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_write_timeout(Some(PATIENCE)).unwrap();
        Self(stream)
    }

    pub fn connect(endpoint: &Endpoint) -> Self {
        Self::new(TcpStream::connect(address(endpoint)).unwrap())
    }

    /// Connects and shakes hands.
    pub fn join(endpoint: &Endpoint, socket_type: &str) -> Self {
        Self::connect(endpoint).shake_hands(socket_type)
    }

    pub fn shake_hands(mut self, socket_type: &str) -> Self {
        self.write(&handshake(socket_type));
        self.read_handshake();
        self
    }

    pub fn read_handshake(&mut self) {
        self.read(64);
        assert!(self.read_frame().starts_with(b"\x05READY"));
    }

    #[track_caller]
    pub fn write(&mut self, bytes: &[u8]) {
        self.0.write_all(bytes).unwrap();
    }

    /// The body of the next frame, command or not.
    pub fn read_frame(&mut self) -> Vec<u8> {
        let is_long = self.read(1)[0] & 2 != 0;
        let len = self.read(if is_long { 8 } else { 1 });
        self.read(len.iter().fold(0, |len, &byte| len << 8 | usize::from(byte)))
    }

    /// Returns once the socket has taken in all that was written, as its answer to a PING shows.
    pub fn sync(&mut self) {
        self.write(&command("PING", b"\0\0sync"));
        while self.read_frame() != b"\x04PONGsync" {}
    }

    /// Closes in good order, and returns once the socket has read everything and closed too.
    pub fn leave(mut self) {
        self.0.shutdown(std::net::Shutdown::Write).unwrap();
        std::io::copy(&mut self.0, &mut std::io::sink()).unwrap();
    }

    /// Closes with a reset, as the system does for a process that is killed with input unread.
    pub fn reset(self) {
        SockRef::from(&self.0).set_linger(Some(Duration::ZERO)).unwrap();
    }

    fn read(&mut self, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        self.0.read_exact(&mut bytes).unwrap();
        bytes
    }
}
