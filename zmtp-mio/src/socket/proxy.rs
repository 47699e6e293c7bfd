use zmtp_core::{
    MessageRef, SocketType,
    wire::frame::{self, Kind},
};

use super::{
    Socket,
    calls::routing_id,
    handle::Handle,
    kind::{self, Proxies, Sends},
    outgoing::Outgoing,
    wait::Patience,
};
use crate::{
    Error, Result,
    engine::{Goal, Wakeup},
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
/// on while the other is full. A full `capture` holds up both, unless it is set to drop.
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
    let mut waiter = front.waiter.another();
    let others = [Some(&*back), capture.as_deref()].into_iter().flatten();
    let _reliances = waiter.rely_on_other_contexts(others.map(|handle| &handle.waiter));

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
        let was_interrupted =
            |handle: &Handle| handle.port.engine.lock().take_interrupt(handle.port.side);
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
    let takes_segments = |to: &Handle| to.writer.takes_segments(to.port.engine.socket_type);
    let moves_segments = from_type != SocketType::Router
        && takes_segments(to)
        && capture.as_deref().is_none_or(takes_segments);
    for moved in 0..MESSAGES_PER_TURN {
        let wakeup = wakeup.filter(|_| moved == 0);
        let can_move = from.check(Goal::Message, wakeup)?
            && to.check(Goal::Room, wakeup)?
            && capture.as_mut().map_or(Ok(true), |capture| capture.check(Goal::Room, wakeup))?;
        if !can_move {
            return Ok(moved > 0);
        }
        if moves_segments && let Some(segment) = from.reader.take_segment() {
            if let Some(capture) = capture {
                capture.sending(Patience::None).send_segment(segment.clone())?;
            }
            return to.sending(Patience::None).send_segment(segment).map(|()| true);
        }
        let (message, peer) = from.reader.take();
        id_frame.clear();
        if from_type == SocketType::Router {
            frame::put(id_frame, Kind::More, routing_id(peer).as_ref());
        }
        let whole = || Outgoing::encoded(id_frame, message.encoded());
        if let Some(capture) = capture {
            let socket_type = capture.port.engine.socket_type;
            capture.sending(Patience::None).send(socket_type, whole())?;
        }
        match to_type {
            SocketType::Router => route(to, message)?,
            _ => to.sending(Patience::None).send(to_type, whole())?,
        }
    }
    Ok(true)
}

#[inline]
fn route(router: &mut Handle, message: MessageRef<'_>) -> Result<()> {
    if let Some((Kind::More, id, rest)) = frame::split(message.encoded()) {
        match router.sending(Patience::None).send_to_id(id, Outgoing::encoded(&[], rest)) {
            Err(Error::UnknownPeer(_)) => {}
            sent => return sent,
        }
    }
    router.port.engine.lock().count_dropped();
    Ok(())
}
