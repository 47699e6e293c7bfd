//! The calls that send and receive. Each is written once, and [`calls!`] makes its five forms.

use std::time::Duration;

use zmtp_core::{Message, MessageRef, pattern::RoutingId, socket::IfFull};

use super::{
    Mode, Socket,
    handle::Handle,
    kind::{Receives, RecvHalf, Router, SendHalf, Sends},
    outgoing::{Outgoing, gather},
};
use crate::{Peer, driver::Goal};

/// How a call was made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// Only this one may go on blocking once it has started on a message.
    Blocking,
    Awaited,
    Timed,
    Try,
}

impl Form {
    #[inline(always)]
    pub(super) fn untimed<M: Mode>() -> Self {
        if M::BLOCKS { Self::Blocking } else { Self::Awaited }
    }

    #[inline(always)]
    pub(super) fn within(self, timeout: Duration) -> Self {
        if timeout == Duration::MAX { self } else { Self::Timed }
    }

    /// `untimed` is for a call that would otherwise wait for as long as it takes.
    #[inline(always)]
    fn if_full(self, untimed: IfFull) -> IfFull {
        match self {
            Self::Blocking | Self::Awaited => untimed,
            Self::Timed => IfFull::Reserve,
            Self::Try => IfFull::Refuse,
        }
    }
}

/// Defines calls that wait for a goal on `self.handle` and then act: a plain, a `try_` and a
/// `_timeout` form for blocking sockets, and the same for async ones. In the result and the action,
/// `M` is the mode. The goal and the action are told the [`Form`].
macro_rules! calls {
    (impl[$($generics:tt)*] $owner:ident[$($arguments:tt)*] {$(
        $(#[$doc:meta])*
        fn $plain:ident, $try:ident, $timed:ident (&mut $self:ident $(, $name:ident: $type:ty)*) -> $out:ty {
            |$form:pat_param| $goal:expr => $action:expr
        }
    )*}) => {
        const _: () = {
            use $crate::{Result, socket::{calls::Form, wait::Patience}};
            use std::time::Duration;
            type M = $crate::Blocking;

            impl<$($generics)*> $owner<$($arguments)*, M> {$(
                $(#[$doc])*
                #[inline(always)]
                pub fn $plain(&mut $self $(, $name: $type)*) -> Result<$out> {
                    let $form = Form::Blocking;
                    $self.handle.block($goal, Patience::FOREVER)?;
                    $action
                }

                #[doc = concat!("Like `", stringify!($plain), "`, but returns [`Error::TimedOut`](crate::Error::TimedOut) after `timeout`.")]
                #[inline(always)]
                pub fn $timed(&mut $self $(, $name: $type)*, timeout: Duration) -> Result<$out> {
                    let $form = Form::Blocking.within(timeout);
                    $self.handle.block($goal, Patience::For(timeout))?;
                    $action
                }
            )*}

            impl<$($generics)* M: $crate::Mode> $owner<$($arguments)*, M> {$(
                #[doc = concat!("Like `", stringify!($plain), "`, but returns [`Error::WouldBlock`](crate::Error::WouldBlock) instead of waiting.")]
                #[inline(always)]
                pub fn $try(&mut $self $(, $name: $type)*) -> Result<$out> {
                    let $form = Form::Try;
                    $self.handle.block($goal, Patience::None)?;
                    $action
                }
            )*}
        };

        #[cfg(feature = "async")]
        const _: () = {
            use $crate::{Result, socket::{calls::Form, wait::Patience}};
            use std::time::Duration;
            type M = $crate::Async;

            impl<$($generics)*> $owner<$($arguments)*, M> {$(
                $(#[$doc])*
                ///
                /// Cancel-safe: if the future is dropped before it finishes, the call has had no effect.
                #[inline(always)]
                pub async fn $plain(&mut $self $(, $name: $type)*) -> Result<$out> {
                    let $form = Form::Awaited;
                    let goal = $goal;
                    if !$self.handle.may_go_on(goal) {
                        $self.handle.wait(goal, Patience::FOREVER).await?;
                    }
                    $action
                }

                #[doc = concat!("Like `", stringify!($plain), "`, but returns [`Error::TimedOut`](crate::Error::TimedOut) after `timeout`. Cancel-safe.")]
                #[inline(always)]
                pub async fn $timed(&mut $self $(, $name: $type)*, timeout: Duration) -> Result<$out> {
                    let $form = Form::Awaited.within(timeout);
                    let goal = $goal;
                    if !$self.handle.may_go_on(goal) {
                        $self.handle.wait(goal, Patience::For(timeout)).await?;
                    }
                    $action
                }
            )*}
        };
    };
}
pub(super) use calls;

calls! {
    impl[T: Sends,] Socket[T] {
        /// Sends a message of one frame. It waits while every peer is full, while a publisher's
        /// reserve for full peers is used up, or while a PUSH, DEALER or PAIR has no peer and is not
        /// connecting to one.
        fn send, try_send, send_timeout(&mut self, body: impl AsRef<[u8]>) -> () {
            |form| Goal::ROOM => self.handle.sending(form).send(T::TYPE, Outgoing::new(&[], &[body.as_ref()]))
        }

        /// Sends a message of several frames, which arrives whole or not at all.
        fn send_multipart, try_send_multipart, send_multipart_timeout(&mut self, frames: impl IntoIterator<Item: AsRef<[u8]>>) -> () {
            |form| Goal::ROOM => self.handle.sending(form).send(T::TYPE, Outgoing::new(&[], &gather(frames)?))
        }

        /// Waits until every message sent so far has left the process. No message needs this to
        /// get out; it is for knowing that they have. Before the process exits, `close` is safer: a
        /// peer that sends something after the exit may lose what it has not read.
        fn flush, try_flush, flush_timeout(&mut self) -> () {
            |_| Goal::Flushed => Ok(())
        }
    }
}

calls! {
    impl[T: Receives,] Socket[T] {
        /// Waits for a message.
        fn recv, try_recv, recv_timeout(&mut self) -> Message {
            |_| Goal::Message => Ok(self.handle.batch().take_owned())
        }

        /// Waits for a message, and lends it from the read buffer without a copy.
        fn recv_ref, try_recv_ref, recv_ref_timeout(&mut self) -> MessageRef<'_> {
            |_| Goal::Message => Ok(self.handle.batch().take().0)
        }
    }
}

macro_rules! router_calls {
    (send: $($sender:ty = $untimed:expr),*; recv: $($receiver:ty),*;) => {
        $(calls! {
            impl[] Socket[$sender] {
                /// Sends a message of one frame to the peer with this id. If no peer has the id, it
                /// returns [`Error::UnknownPeer`](crate::Error::UnknownPeer).
                ///
                /// For a full peer, `try_send_to` would block. The other forms use the socket's
                /// reserve, and wait only when that is used up or every peer is full. After an
                /// untimed one on a socket that is not split, the peer's own messages are held back
                /// until it has room.
                fn send_to, try_send_to, send_to_timeout(&mut self, peer: &RoutingId, body: impl AsRef<[u8]>) -> () {
                    |form| self.handle.room_for(peer, form.if_full($untimed))
                        => self.handle.sending(form).send_to_id(peer.as_ref(), form.if_full($untimed), Outgoing::new(&[], &[body.as_ref()]))
                }

                /// Like `send_to`, for a message of several frames.
                fn send_multipart_to, try_send_multipart_to, send_multipart_to_timeout(&mut self, peer: &RoutingId, frames: impl IntoIterator<Item: AsRef<[u8]>>) -> () {
                    |form| self.handle.room_for(peer, form.if_full($untimed))
                        => self.handle.sending(form).send_to_id(peer.as_ref(), form.if_full($untimed), Outgoing::new(&[], &gather(frames)?))
                }

                /// Waits until every message sent so far has left the process. Before the process
                /// exits, `close` is safer: a peer that sends something after the exit may lose what
                /// it has not read.
                fn flush, try_flush, flush_timeout(&mut self) -> () {
                    |_| Goal::Flushed => Ok(())
                }
            }
        })*
        $(calls! {
            impl[] Socket[$receiver] {
                /// Waits for a message, and returns it with its sender's id.
                fn recv, try_recv, recv_timeout(&mut self) -> (RoutingId, Message) {
                    |_| Goal::Message => Ok(self.handle.take_routed())
                }

                /// Like `recv`, but lends both without a copy.
                fn recv_ref, try_recv_ref, recv_ref_timeout(&mut self) -> (&RoutingId, MessageRef<'_>) {
                    |_| Goal::Message => {
                        let (message, peer) = self.handle.batch().take();
                        Ok((routing_id(peer), message))
                    }
                }
            }
        })*
    };
}

router_calls! {
    // Two halves may be flooding a peer that floods them, so theirs must never stop receiving.
    send: Router = IfFull::HoldBack, SendHalf<Router> = IfFull::Reserve;
    recv: Router, RecvHalf<Router>;
}

impl Handle {
    #[inline]
    pub(super) fn take_routed(&mut self) -> (RoutingId, Message) {
        let batch = self.batch();
        (routing_id(batch.peer()).clone(), batch.take_owned())
    }
}

#[inline]
pub(super) fn routing_id(peer: &Peer) -> &RoutingId {
    peer.routing_id().expect("a ROUTER gives each peer an id")
}
