//! REQ and REP, whose turns are kept by the borrow checker.

use std::{marker::PhantomData, time::Duration};

use zmtp_core::{
    Message, MessageRef, SocketType,
    pattern::Envelope,
    socket::{IfFull, PeerId, Target},
};

#[cfg(feature = "async")]
use super::Async;
use super::{
    Blocking, Interest, Mode, Socket,
    calls::{Form, calls},
    handle::{Exchange, Handle},
    kind::{Rep, Req},
    outgoing::{Outgoing, gather},
    wait::Patience,
    writer::Sending,
};
use crate::{Result, driver::Goal};

/// A request that has been sent, and the only way to its reply.
///
/// Dropping it abandons the request. The socket can then make another, which a late reply to this
/// one will not answer. While it lives, it cannot:
///
/// ```compile_fail,E0499
/// # fn misuse(mut socket: zmtp_mio::Socket<zmtp_mio::Req>) -> zmtp_mio::Result<()> {
/// let mut first = socket.send("one")?;
/// socket.send("two")?;
/// first.recv()?;
/// # Ok(()) }
/// ```
#[must_use = "dropping it abandons the request"]
pub struct PendingReply<'a, M: Mode = Blocking> {
    handle: &'a mut Handle,
    mode: PhantomData<fn() -> M>,
}

impl<M: Mode> Socket<Req, M> {
    fn ask(&mut self, frames: &[impl AsRef<[u8]>], form: Form) -> Result<PendingReply<'_, M>> {
        let Exchange { reader, sending, envelope } = self.handle.exchange(form);
        let mut state = sending.port().lock();
        reader.put_back(&mut state);
        let (socket, now) = state.socket_now();
        socket.prepare_request(now);
        state.carry_out();
        state.socket_now().0.start_request(now).clone_into(envelope);
        drop(state);
        sending.send(SocketType::Req, Outgoing::new(envelope, frames))?;
        Ok(PendingReply { handle: &mut self.handle, mode: PhantomData })
    }
}

calls! {
    impl[] Socket[Req] {
        /// Sends a request of one frame, and leaves waiting for its reply to the caller.
        fn send, try_send, send_timeout(&mut self, body: impl AsRef<[u8]>) -> PendingReply<'_, M> {
            |form| Goal::ROOM => self.ask(&[body], form)
        }

        /// Like `send`, for a request of several frames.
        fn send_multipart, try_send_multipart, send_multipart_timeout(&mut self, frames: impl IntoIterator<Item: AsRef<[u8]>>) -> PendingReply<'_, M> {
            |form| Goal::ROOM => self.ask(&gather(frames)?, form)
        }
    }
}

calls! {
    impl['a,] PendingReply['a] {
        /// Waits for the reply. If the connection breaks first, it returns
        /// [`Error::ReplyLost`](crate::Error::ReplyLost), and once the reply has been returned,
        /// [`Error::AlreadyAnswered`](crate::Error::AlreadyAnswered).
        fn recv, try_recv, recv_timeout(&mut self) -> Message {
            |_| Goal::Message => Ok(self.handle.batch().take_stripped(|reply| open(reply).1))
        }
    }
}

impl<M: Mode> PendingReply<'_, M> {
    /// The reply's arrival, for a [`Poller`](crate::Poller) to wait for.
    pub fn readable(&mut self) -> Interest<'_> {
        Interest::new(self.handle, Goal::Message)
    }
}

impl<M: Mode> Drop for PendingReply<'_, M> {
    fn drop(&mut self) {
        let mut state = self.handle.port().lock();
        let (socket, now) = state.socket_now();
        socket.withdraw_request(now);
    }
}

impl Socket<Req> {
    /// Sends a request of one frame, and waits for its reply. If the connection breaks first, it
    /// returns [`Error::ReplyLost`](crate::Error::ReplyLost); a request is never sent twice.
    pub fn request(&mut self, body: impl AsRef<[u8]>) -> Result<Message> {
        self.request_timeout(body, Duration::MAX)
    }

    /// Like `request`, but abandons the request after `timeout`, and is then ready for another.
    pub fn request_timeout(
        &mut self,
        body: impl AsRef<[u8]>,
        timeout: Duration,
    ) -> Result<Message> {
        let deadline = Patience::For(timeout).deadline();
        self.send_timeout(body, timeout)?.recv_timeout(Patience::left_until(deadline))
    }
}

#[cfg(feature = "async")]
impl Socket<Req, Async> {
    /// Sends a request of one frame, and waits for its reply, as the blocking `request` does.
    ///
    /// Cancelling it abandons the request, which the server may still act on. The socket is then
    /// ready for another.
    pub async fn request(&mut self, body: impl AsRef<[u8]>) -> Result<Message> {
        self.request_timeout(body, Duration::MAX).await
    }

    /// Like `request`, but abandons the request after `timeout`.
    pub async fn request_timeout(
        &mut self,
        body: impl AsRef<[u8]>,
        timeout: Duration,
    ) -> Result<Message> {
        let deadline = Patience::For(timeout).deadline();
        self.send_timeout(body, timeout).await?.recv_timeout(Patience::left_until(deadline)).await
    }
}

/// The means to answer one request. Dropping it leaves the request unanswered and the socket usable.
///
/// Answering never waits for room. If the client is not reading its replies, the socket holds back
/// its further requests until it does. If it has left, the reply is counted as dropped. There is one reply to a request:
///
/// ```compile_fail,E0382
/// # fn misuse(mut socket: zmtp_mio::Socket<zmtp_mio::Rep>) -> zmtp_mio::Result<()> {
/// let (_, responder) = socket.recv()?;
/// responder.send("one")?;
/// responder.send("two")?;
/// # Ok(()) }
/// ```
#[must_use = "the client waits for a reply"]
pub struct Responder<'a, M: Mode = Blocking> {
    sending: Sending<'a>,
    client: PeerId,
    envelope: &'a [u8],
    peer: &'a crate::Peer,
    mode: PhantomData<fn() -> M>,
}

calls! {
    impl[] Socket[Rep] {
        /// Waits for a request.
        fn recv, try_recv, recv_timeout(&mut self) -> (Message, Responder<'_, M>) {
            |_| Goal::Message => {
                let Exchange { reader, sending, envelope } = self.handle.exchange(Form::untimed::<M>());
                let batch = reader.batch();
                let request = batch.take_stripped(|request| {
                    let (its_envelope, body) = open(request);
                    its_envelope.encoded().clone_into(envelope);
                    body
                });
                Ok((request, Responder { sending, client: batch.sender(), envelope, peer: batch.peer(), mode: PhantomData }))
            }
        }

        /// Like `recv`, but lends the request from the read buffer without a copy.
        fn recv_ref, try_recv_ref, recv_ref_timeout(&mut self) -> (MessageRef<'_>, Responder<'_, M>) {
            |_| Goal::Message => {
                let Exchange { reader, sending, .. } = self.handle.exchange(Form::untimed::<M>());
                let batch = reader.batch();
                let (client, (request, peer)) = (batch.sender(), batch.take());
                let (envelope, body) = open(request);
                Ok((body, Responder { sending, client, envelope: envelope.encoded(), peer, mode: PhantomData }))
            }
        }
    }
}

impl<M: Mode> Responder<'_, M> {
    /// The peer that sent the request.
    pub fn peer(&self) -> &crate::Peer {
        self.peer
    }

    fn answer(self, frames: &[impl AsRef<[u8]>]) -> Result<()> {
        self.sending.send_to(
            Target::Peer(self.client, IfFull::HoldBack),
            Outgoing::new(self.envelope, frames),
        )
    }
}

impl Responder<'_> {
    /// Answers with one frame.
    pub fn send(self, body: impl AsRef<[u8]>) -> Result<()> {
        self.answer(&[body])
    }

    /// Answers with several frames.
    pub fn send_multipart(self, frames: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<()> {
        self.answer(&gather(frames)?)
    }
}

#[cfg(feature = "async")]
impl Responder<'_, Async> {
    /// Answers with one frame. It finishes when it is first polled, so it is cancel-safe.
    pub async fn send(self, body: impl AsRef<[u8]>) -> Result<()> {
        self.answer(&[body])
    }

    /// Like `send`, with several frames.
    pub async fn send_multipart(self, frames: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<()> {
        self.answer(&gather(frames)?)
    }
}

#[inline]
fn open(message: MessageRef<'_>) -> (Envelope<'_>, MessageRef<'_>) {
    Envelope::split(message).expect("the filter passes only messages with an envelope")
}

opaque_debug!(PendingReply<'_, M>);
opaque_debug!(Responder<'_, M>);
