//! The calls that send and receive. Each is written once, and [`calls!`] makes its five forms.

use zmtp_core::{Message, MessageRef, pattern::RoutingId};

use super::{
    Socket,
    handle::Handle,
    kind::{Receives, RecvHalf, Router, SendHalf, Sends},
    outgoing::{Outgoing, gather},
};
use crate::{Peer, engine::Goal};

/// Defines calls that wait for a goal on `self.handle` and then act: a plain, a `try_` and a
/// `_timeout` form for blocking sockets, and the same for async ones. In the result and the action,
/// `M` is the mode, and the named patience says how long the action may itself block.
macro_rules! calls {
    (impl[$($generics:tt)*] $owner:ident[$($arguments:tt)*] {$(
        $(#[$doc:meta])*
        fn $plain:ident, $try:ident, $timed:ident (&mut $self:ident $(, $name:ident: $type:ty)*) -> $out:ty {
            $goal:expr => |$patience:pat_param| $action:expr
        }
    )*}) => {
        const _: () = {
            use $crate::{Result, socket::wait::Patience};
            use std::time::Duration;
            type M = $crate::Blocking;

            impl<$($generics)*> $owner<$($arguments)*, M> {$(
                $(#[$doc])*
                #[inline(always)]
                pub fn $plain(&mut $self $(, $name: $type)*) -> Result<$out> {
                    $self.handle.block($goal, Patience::FOREVER)?;
                    let $patience = Patience::FOREVER;
                    $action
                }

                #[doc = concat!("Like `", stringify!($plain), "`, but returns [`Error::TimedOut`](crate::Error::TimedOut) after `timeout`.")]
                #[inline(always)]
                pub fn $timed(&mut $self $(, $name: $type)*, timeout: Duration) -> Result<$out> {
                    $self.handle.block($goal, Patience::For(timeout))?;
                    let $patience = Patience::For(timeout);
                    $action
                }
            )*}

            impl<$($generics)* M: $crate::Mode> $owner<$($arguments)*, M> {$(
                #[doc = concat!("Like `", stringify!($plain), "`, but returns [`Error::WouldBlock`](crate::Error::WouldBlock) instead of waiting.")]
                #[inline(always)]
                pub fn $try(&mut $self $(, $name: $type)*) -> Result<$out> {
                    $self.handle.block($goal, Patience::None)?;
                    let $patience = Patience::None;
                    $action
                }
            )*}
        };

        #[cfg(feature = "async")]
        const _: () = {
            use $crate::{Result, socket::wait::Patience};
            use std::time::Duration;
            type M = $crate::Async;

            impl<$($generics)*> $owner<$($arguments)*, M> {$(
                $(#[$doc])*
                ///
                /// Cancel-safe: if the future is dropped before it finishes, the call has had no effect.
                #[inline(always)]
                pub async fn $plain(&mut $self $(, $name: $type)*) -> Result<$out> {
                    if !$self.handle.may_go_on($goal) {
                        $self.handle.wait($goal, Patience::FOREVER).await?;
                    }
                    let $patience = Patience::None;
                    $action
                }

                #[doc = concat!("Like `", stringify!($plain), "`, but returns [`Error::TimedOut`](crate::Error::TimedOut) after `timeout`. Cancel-safe.")]
                #[inline(always)]
                pub async fn $timed(&mut $self $(, $name: $type)*, timeout: Duration) -> Result<$out> {
                    if !$self.handle.may_go_on($goal) {
                        $self.handle.wait($goal, Patience::For(timeout)).await?;
                    }
                    let $patience = Patience::None;
                    $action
                }
            )*}
        };
    };
}
pub(super) use calls;

calls! {
    impl[T: Sends,] Socket[T] {
        /// Sends a message of one frame. It waits while a peer that should get it is full, or while
        /// a PUSH, DEALER or PAIR has no peer and is not connecting to one.
        fn send, try_send, send_timeout(&mut self, body: impl AsRef<[u8]>) -> () {
            Goal::Room => |patience| self.handle.sending(patience).send(T::TYPE, Outgoing::new(&[], &[body.as_ref()]))
        }

        /// Sends a message of several frames, which arrives whole or not at all.
        fn send_multipart, try_send_multipart, send_multipart_timeout(&mut self, frames: impl IntoIterator<Item: AsRef<[u8]>>) -> () {
            Goal::Room => |patience| self.handle.sending(patience).send(T::TYPE, Outgoing::new(&[], &gather(frames)?))
        }

        /// Waits until the system has taken every message sent so far. No message needs this to get
        /// out; it is for knowing that they have.
        fn flush, try_flush, flush_timeout(&mut self) -> () {
            Goal::Flushed => |_| Ok(())
        }
    }
}

calls! {
    impl[T: Receives,] Socket[T] {
        /// Waits for a message.
        fn recv, try_recv, recv_timeout(&mut self) -> Message {
            Goal::Message => |_| Ok(self.handle.reader.take_owned())
        }

        /// Waits for a message, and lends it from the read buffer without a copy.
        fn recv_ref, try_recv_ref, recv_ref_timeout(&mut self) -> MessageRef<'_> {
            Goal::Message => |_| Ok(self.handle.reader.take().0)
        }
    }
}

macro_rules! router_calls {
    (send: $($sender:ty),*; recv: $($receiver:ty),*;) => {
        $(calls! {
            impl[] Socket[$sender] {
                /// Sends a message of one frame to the peer with this id, waiting while a peer is
                /// full. If no peer has the id, it returns
                /// [`Error::UnknownPeer`](crate::Error::UnknownPeer).
                fn send_to, try_send_to, send_to_timeout(&mut self, peer: &RoutingId, body: impl AsRef<[u8]>) -> () {
                    Goal::Room => |patience| self.handle.sending(patience).send_to_id(peer.as_ref(), Outgoing::new(&[], &[body.as_ref()]))
                }

                /// Like `send_to`, for a message of several frames.
                fn send_multipart_to, try_send_multipart_to, send_multipart_to_timeout(&mut self, peer: &RoutingId, frames: impl IntoIterator<Item: AsRef<[u8]>>) -> () {
                    Goal::Room => |patience| self.handle.sending(patience).send_to_id(peer.as_ref(), Outgoing::new(&[], &gather(frames)?))
                }

                /// Waits until the system has taken every message sent so far.
                fn flush, try_flush, flush_timeout(&mut self) -> () {
                    Goal::Flushed => |_| Ok(())
                }
            }
        })*
        $(calls! {
            impl[] Socket[$receiver] {
                /// Waits for a message, and returns it with its sender's id.
                fn recv, try_recv, recv_timeout(&mut self) -> (RoutingId, Message) {
                    Goal::Message => |_| Ok(self.handle.take_routed())
                }

                /// Like `recv`, but lends both without a copy.
                fn recv_ref, try_recv_ref, recv_ref_timeout(&mut self) -> (&RoutingId, MessageRef<'_>) {
                    Goal::Message => |_| {
                        let (message, peer) = self.handle.reader.take();
                        Ok((routing_id(peer), message))
                    }
                }
            }
        })*
    };
}

router_calls! {
    send: Router, SendHalf<Router>;
    recv: Router, RecvHalf<Router>;
}

impl Handle {
    #[inline]
    pub(super) fn take_routed(&mut self) -> (RoutingId, Message) {
        (routing_id(&self.reader.next_batch().peer).clone(), self.reader.take_owned())
    }
}

#[inline]
pub(super) fn routing_id(peer: &Peer) -> &RoutingId {
    peer.routing_id().expect("a ROUTER gives each peer an id")
}
