//! `Stream` and `Sink` for async sockets.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
};

use futures_core::Stream;
use futures_sink::Sink;
use zmtp_core::{Message, pattern::RoutingId, socket::IfFull};

use super::{
    AsyncSocket,
    calls::Form,
    handle::Handle,
    kind::{Receives, RecvHalf, Router, SendHalf, Sends},
    outgoing::Outgoing,
    writer::Sending,
};
use crate::{Error, Result, driver::Goal};

macro_rules! stream {
    ($([$($generics:tt)*] $role:ty, $item:ty, $take:expr;)*) => {$(
        /// The stream ends when the socket's other half closes it, or when it is interrupted.
        impl<$($generics)*> Stream for AsyncSocket<$role> {
            type Item = $item;

            #[inline]
            fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<$item>> {
                let handle = &mut self.get_mut().handle;
                Poll::Ready(ready!(handle.poll(cx, Goal::Message, None)).ok().map(|()| $take(handle)))
            }
        }
    )*};
}

stream! {
    [T: Receives] T, Message, |handle: &mut Handle| handle.batch().take_owned();
    [] Router, (RoutingId, Message), Handle::take_routed;
    [] RecvHalf<Router>, (RoutingId, Message), Handle::take_routed;
}

macro_rules! sink {
    ($([$($generics:tt)*] $role:ty, $item:ty, $send:expr;)*) => {$(
        /// Flushing writes what it can and, like the socket's own `send`, waits for no peer. Closing
        /// closes the socket.
        impl<$($generics)*> Sink<$item> for AsyncSocket<$role> {
            type Error = Error;

            #[inline]
            fn poll_ready(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
                self.get_mut().handle.poll(cx, Goal::ROOM, None)
            }

            #[inline]
            fn start_send(self: Pin<&mut Self>, item: $item) -> Result<()> {
                $send(self.get_mut().handle.sending(Form::Awaited), item)
            }

            fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<()>> {
                let mut state = self.handle.port().lock();
                state.flush();
                Poll::Ready(state.check_open())
            }

            fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
                let handle = &mut self.get_mut().handle;
                handle.start_closing();
                let _ = ready!(handle.poll(cx, Goal::Closed, None));
                Poll::Ready(handle.finish_closing().map(drop))
            }
        }
    )*};
}

sink! {
    [T: Sends] T, Message, |sending: Sending<'_>, message| sending.send(T::TYPE, whole(&message));
    [] Router, (RoutingId, Message), send_to;
    [] SendHalf<Router>, (RoutingId, Message), send_to;
}

fn send_to(sending: Sending<'_>, (peer, message): (RoutingId, Message)) -> Result<()> {
    sending.send_to_id(peer.as_ref(), IfFull::Reserve, whole(&message))
}

fn whole(message: &Message) -> Outgoing<'_, &[u8]> {
    Outgoing::encoded(&[], message.as_ref().encoded())
}
