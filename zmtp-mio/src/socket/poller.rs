use std::time::Duration;

use zmtp_core::{pattern::RoutingId, socket::IfFull};

use super::{
    Socket,
    handle::Handle,
    kind::{Receives, RecvHalf, Rep, Router, SendHalf, Sends},
    wait::{Patience, Waiter},
};
use crate::{
    Error, Result,
    driver::{Goal, Wakeup},
};

/// Waits on several blocking sockets at once. Async code has `select!` for this.
///
/// ```
/// use zmtp_mio::{Context, Poller, Pull, Push};
///
/// let ctx = Context::new()?;
/// let (mut jobs, mut orders) = (ctx.socket::<Pull>()?, ctx.socket::<Pull>()?);
/// # let mut boss = ctx.socket::<Push>()?;
/// # boss.connect(orders.bind("inproc://orders")?)?;
/// # boss.send("stop")?;
/// let mut poller = Poller::new();
/// loop {
///     match poller.wait(&mut [jobs.readable(), orders.readable()])? {
///         0 => println!("{:?}", jobs.recv()?),
///         _ => break,
///     }
/// }
/// # Ok::<(), zmtp_mio::Error>(())
/// ```
#[derive(Default)]
pub struct Poller {
    /// Where the next look starts, so that a busy socket cannot starve the others.
    next: usize,
    waiter: Option<Waiter>,
}

/// One thing for a [`Poller`] to wait for, from a socket's `readable` or `writable`.
pub struct Interest<'a> {
    handle: &'a mut Handle,
    goal: Goal,
}

impl<'a> Interest<'a> {
    pub(super) fn new(handle: &'a mut Handle, goal: Goal) -> Self {
        Self { handle, goal }
    }
}

impl Poller {
    /// A poller, which works with sockets of any context.
    pub fn new() -> Self {
        Self::default()
    }

    /// Waits until one of `interests` is met, and returns its index; those that are met take turns.
    ///
    /// The call that it stands for will then not wait, though it may fail. Interrupting any of the
    /// sockets ends the wait.
    pub fn wait(&mut self, interests: &mut [Interest<'_>]) -> Result<usize> {
        self.wait_with(interests, Patience::FOREVER)
    }

    /// Like [`wait`](Self::wait), but returns [`Error::WouldBlock`] instead of waiting.
    pub fn try_wait(&mut self, interests: &mut [Interest<'_>]) -> Result<usize> {
        self.wait_with(interests, Patience::None)
    }

    /// Like [`wait`](Self::wait), but returns [`Error::TimedOut`] after `timeout`.
    pub fn wait_timeout(
        &mut self,
        interests: &mut [Interest<'_>],
        timeout: Duration,
    ) -> Result<usize> {
        self.wait_with(interests, Patience::For(timeout))
    }

    fn wait_with(&mut self, interests: &mut [Interest<'_>], patience: Patience) -> Result<usize> {
        let first = interests.first().ok_or(Error::NothingToPoll)?.handle.waiter();
        self.waiter.take_if(|waiter| !waiter.shares_context_with(first));
        let waiter = self.waiter.get_or_insert_with(|| first.another());

        let _leaders = waiter
            .need_leaders_elsewhere(interests.iter().map(|interest| interest.handle.waiter()));

        let next = &mut self.next;
        waiter.block(patience, Goal::Message, |wakeup: Option<Wakeup<'_>>| {
            let start = (*next).min(interests.len());
            for at in (start..interests.len()).chain(0..start) {
                let Interest { handle, goal } = &mut interests[at];
                match handle.check(*goal, wakeup) {
                    Ok(false) => continue,
                    Err(Error::Interrupted) => return Err(Error::Interrupted),
                    // Any other error is for the socket's own call to return.
                    Ok(true) | Err(_) => *next = at + 1,
                }
                return Ok(true);
            }
            Ok(false)
        })?;
        Ok(self.next - 1)
    }
}

macro_rules! interest {
    ($(#[$doc:meta] $name:ident $goal:ident [$($generics:tt)*] $role:ty;)*) => {$(
        impl<$($generics)*> Socket<$role> {
            #[$doc]
            pub fn $name(&mut self) -> Interest<'_> {
                Interest::new(&mut self.handle, Goal::$goal)
            }
        }
    )*};
}

macro_rules! writable_to {
    ($($role:ty),*) => {$(
        impl Socket<$role> {
            /// Room for `try_send_to` this peer, for a [`Poller`] to wait for. It is also met if
            /// there is no such peer.
            pub fn writable_to(&mut self, peer: &RoutingId) -> Interest<'_> {
                let goal = self.handle.room_for(peer, IfFull::Refuse);
                Interest::new(&mut self.handle, goal)
            }
        }
    )*};
}

writable_to!(Router, SendHalf<Router>);

interest! {
    /// A message to receive, for a [`Poller`] to wait for.
    readable Message [T: Receives] T;
    /// A message to receive, for a [`Poller`] to wait for.
    readable Message [] Router;
    /// A message to receive, for a [`Poller`] to wait for.
    readable Message [] RecvHalf<Router>;
    /// A request to receive, for a [`Poller`] to wait for.
    readable Message [] Rep;
    /// Room to send a message, for a [`Poller`] to wait for.
    writable ROOM [T: Sends] T;
    /// Room for `send_to` any peer, for a [`Poller`] to wait for.
    writable ROOM [] Router;
    /// Room for `send_to` any peer, for a [`Poller`] to wait for.
    writable ROOM [] SendHalf<Router>;
}

opaque_debug!(Poller);
opaque_debug!(Interest<'_>);
