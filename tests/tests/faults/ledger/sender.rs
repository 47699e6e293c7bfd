//! What differs among the types of sender.

use zmtp_mio::{
    Pub, Push, Result, Router, SocketType,
    kind::{Kind, Sends},
};
use zmtp_tests::*;

/// The forms of a send call.
#[derive(Debug, Clone, Copy)]
pub(super) enum Call {
    Plain,
    Timed,
    Try,
}

pub(super) trait Sender: Kind + Sized {
    const RECEIVER: SocketType;

    /// Only a ROUTER heeds `to`.
    fn offer(socket: &mut Either<Self>, call: Call, to: &str, frames: &[&[u8]]) -> Result<()>;

    /// Makes sure that the next receiver to join gets nothing that was meant only for others.
    fn settle(_socket: &mut Either<Self>) {}

    fn await_receivers(socket: &mut Either<Self>, count: usize) {
        socket.wait_for_peers(count, PATIENCE).unwrap();
    }
}

fn offer<T: Kind + Sends>(socket: &mut Either<T>, call: Call, frames: &[&[u8]]) -> Result<()> {
    match (call, frames) {
        (Call::Plain, [body]) => socket.send(body),
        (Call::Plain, _) => socket.send_multipart(frames),
        (Call::Timed, [body]) => socket.send_timeout(body, ms(1)),
        (Call::Timed, _) => socket.send_multipart_timeout(frames, ms(1)),
        (Call::Try, [body]) => socket.try_send(body),
        (Call::Try, _) => socket.try_send_multipart(frames),
    }
}

impl Sender for Push {
    const RECEIVER: SocketType = SocketType::Pull;

    fn offer(socket: &mut Either<Self>, call: Call, _: &str, frames: &[&[u8]]) -> Result<()> {
        offer(socket, call, frames)
    }
}

impl Sender for Pub {
    const RECEIVER: SocketType = SocketType::Sub;

    fn offer(socket: &mut Either<Self>, call: Call, _: &str, frames: &[&[u8]]) -> Result<()> {
        offer(socket, call, frames)
    }

    /// A message that is still being batched goes to whoever has subscribed when the batch leaves.
    fn settle(socket: &mut Either<Self>) {
        socket.flush_timeout(PATIENCE).unwrap();
    }

    fn await_receivers(socket: &mut Either<Self>, count: usize) {
        socket.wait_for_subscribers(count, PATIENCE).unwrap();
    }
}

impl Sender for Router {
    const RECEIVER: SocketType = SocketType::Dealer;

    fn offer(socket: &mut Either<Self>, call: Call, to: &str, frames: &[&[u8]]) -> Result<()> {
        let to = &to.parse().unwrap();
        match (call, frames) {
            (Call::Plain, [body]) => socket.send_to(to, body),
            (Call::Plain, _) => socket.send_multipart_to(to, frames),
            (Call::Timed, [body]) => socket.send_to_timeout(to, body, ms(1)),
            (Call::Timed, _) => socket.send_multipart_to_timeout(to, frames, ms(1)),
            (Call::Try, [body]) => socket.try_send_to(to, body),
            (Call::Try, _) => socket.try_send_multipart_to(to, frames),
        }
    }
}
