use std::time::Instant;

use zmtp_core::{
    Message, MessageRef, SocketType,
    pattern::Subscription,
    socket::IfFull,
    wire::frame::{self, Kind},
};

use super::{
    Socket,
    calls::{Form, routing_id},
    handle::{Exchange, Handle},
    kind::{self, Proxies, Sends},
    outgoing::Outgoing,
    wait::Patience,
};
use crate::{
    Error, Result,
    driver::{Goal, Wakeup},
};

/// After this many messages in one direction, the other has its turn.
const MESSAGES_PER_TURN: usize = 1024;

/// A socket to which a [`proxy`] sends a copy of each message. Make one with `socket.into()`.
pub struct Capture<'a>(&'a mut Handle);

impl<'a, T: Sends> From<&'a mut Socket<T>> for Capture<'a> {
    fn from(socket: &'a mut Socket<T>) -> Self {
        Self(&mut socket.handle)
    }
}

opaque_debug!(Capture<'_>);

/// Forwards messages between two sockets until either is [interrupted](crate::Interrupter).
///
/// The pairs are XSUB and XPUB, ROUTER and DEALER, PULL and PUSH, two DEALERs and two PAIRs, in
/// either order. A ROUTER's routing id travels as the first frame. A reply whose client has left is
/// counted in that socket's [`Stats::dropped`](crate::Stats::dropped).
///
/// A message is taken only when there is room for it, so stopping loses none, and one direction goes
/// on while the other is full. A full `capture` holds up both, unless it is set to drop. A ROUTER's
/// client that does not read its replies has its further requests held back.
///
/// ```
/// use zmtp_mio::{Context, XPub, XSub, proxy};
///
/// let ctx = Context::new()?;
/// let (mut front, mut back) = (ctx.socket::<XSub>()?, ctx.socket::<XPub>()?);
/// front.bind("tcp://127.0.0.1:*")?;
/// back.bind("tcp://127.0.0.1:*")?;
///
/// let stop = front.interrupter();
/// let forwarder = std::thread::spawn(move || proxy(&mut front, &mut back, None));
/// stop.interrupt();
/// forwarder.join().unwrap()?;
/// # Ok::<(), zmtp_mio::Error>(())
/// ```
pub fn proxy<F: Proxies<B>, B: kind::Kind>(
    front: &mut Socket<F>,
    back: &mut Socket<B>,
    capture: Option<Capture<'_>>,
) -> Result<()> {
    let (front, back, mut capture) =
        (&mut front.handle, &mut back.handle, capture.map(|capture| capture.0));
    let mut waiter = front.waiter().another();
    let others = [Some(&*back), capture.as_deref()].into_iter().flatten();
    let _leaders = waiter.need_leaders_elsewhere(others.map(|handle| handle.waiter()));

    let mut id_frame = Vec::new();
    loop {
        let turn = |wakeup: Option<Wakeup<'_>>| {
            let forth =
                forward(front, F::TYPE, back, B::TYPE, &mut capture, &mut id_frame, wakeup)?;
            let has_moved = forth
                | forward(back, B::TYPE, front, F::TYPE, &mut capture, &mut id_frame, wakeup)?;
            if !has_moved && wakeup.is_some() {
                // An interrupt ends only waits on its own socket, so there must be one on each.
                front.check(Goal::Closed, wakeup)?;
                back.check(Goal::Closed, wakeup)?;
            }
            Ok(has_moved)
        };
        let outcome = waiter.block(Patience::FOREVER, Goal::Message, turn);
        let was_interrupted = |handle: &Handle| handle.port().take_interrupt();
        match outcome {
            Ok(()) if !was_interrupted(front) && !was_interrupted(back) => {}
            Ok(()) | Err(Error::Interrupted) => return Ok(()),
            Err(error) => return Err(error),
        }
    }
}

/// Returns whether any message moved. If none did, `wakeup` is called when one may.
#[inline(always)]
fn forward(
    from: &mut Handle,
    from_type: SocketType,
    to: &mut Handle,
    to_type: SocketType,
    capture: &mut Option<&mut Handle>,
    id_frame: &mut Vec<u8>,
    wakeup: Option<Wakeup<'_>>,
) -> Result<bool> {
    if to_type.distribution().is_none() {
        return Ok(false);
    }
    let moves_runs = from_type != SocketType::Router
        && to.takes_runs()
        && capture.as_deref().is_none_or(Handle::takes_runs);
    for moved in 0..MESSAGES_PER_TURN {
        let wakeup = wakeup.filter(|_| moved == 0);
        let can_move = from.check(Goal::Message, wakeup)?
            && has_room(to, from, wakeup)?
            && capture.as_mut().map_or(Ok(true), |capture| has_room(capture, from, wakeup))?;
        if !can_move {
            return Ok(moved > 0);
        }
        if moves_runs && let Some(messages) = from.batch().take_rest() {
            if let Some(capture) = capture {
                capture.sending(Form::Try).send_encoded(messages.clone())?;
            }
            return to.sending(Form::Try).send_encoded(messages).map(|()| true);
        }
        let Exchange { reader, sending: upstream, .. } = from.exchange(Form::Try);
        let (message, peer) = reader.batch().take();
        id_frame.clear();
        if from_type == SocketType::Router {
            frame::put(id_frame, Kind::More, routing_id(peer).as_ref());
        }
        let whole = || Outgoing::encoded(id_frame, message.encoded());
        if let Some(capture) = capture {
            let socket_type = capture.port().driver().socket_type();
            capture.sending(Form::Try).send(socket_type, whole())?;
        }
        if to_type == SocketType::Router {
            route(to, message)?;
        } else if to_type == SocketType::XSub
            && let Some(change) =
                Subscription::from_frame(message.first()).filter(|_| message.len() == 1)
        {
            if upstream.port().lock().socket().should_relay(change) {
                to.port().subscribe(change, |socket| socket.relay_subscription(change))?;
            }
        } else {
            to.sending(Form::Try).send(to_type, whole())?;
        }
    }
    Ok(true)
}

/// Whether `to` has room. If not, `wakeup` is called when it may have.
///
/// For as long as the peers of `to` are reading, so in effect are we. The senders to `from` hear
/// that, or they would take the proxy for frozen and drop what is meant for healthy peers too.
#[inline(always)]
fn has_room(to: &mut Handle, from: &Handle, wakeup: Option<Wakeup<'_>>) -> Result<bool> {
    if to.check(Goal::ROOM, None)? {
        return Ok(true);
    }
    let Some(wakeup) = wakeup else {
        return Ok(false);
    };
    if to.port().lock().socket().is_moving() {
        from.reader().note_reception();
    }
    let deadline = Instant::now().checked_add(from.port().lock().socket().report_interval());
    to.check(Goal::ROOM, Some(Wakeup { deadline, ..wakeup }))
}

#[inline]
fn route(router: &mut Handle, message: MessageRef<'_>) -> Result<()> {
    if let Some((Kind::More, id, rest)) = frame::split(message.encoded()) {
        match router.sending(Form::Try).send_to_id(
            id,
            IfFull::HoldBack,
            Outgoing::encoded(&[], rest),
        ) {
            Err(Error::UnknownPeer(_)) => {}
            sent => return sent,
        }
    }
    // A ROUTER has no peer to pick for it, so it is counted as dropped.
    router.sending(Form::Try).send_encoded(Message::from(message).into())
}
