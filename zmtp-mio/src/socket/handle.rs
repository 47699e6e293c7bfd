//! A socket without its types: the caller's private state, and its way to the shared one.

use std::{mem, sync::Arc};

use zmtp_core::{
    SocketType, Time,
    pattern::RoutingId,
    socket::{Batch, IfFull, Socket, Target},
};

use super::{
    calls::Form,
    out_of_line,
    port::Port,
    reader::Reader,
    wait::{Patience, Waiter},
    writer::{Sending, Writer},
};
use crate::{
    Endpoint, Options, Result, Stats,
    context::Runtime,
    driver::{Driver, Goal, Side, Wakeup},
};

pub(super) struct Handle {
    port: Port,
    writer: Writer,
    reader: Reader,
    waiter: Waiter,
    /// The envelope of the request that is being made or answered.
    envelope: Vec<u8>,
    runtime: Arc<Runtime>,
}

pub(super) struct Exchange<'a> {
    pub(super) reader: &'a mut Reader,
    pub(super) sending: Sending<'a>,
    pub(super) envelope: &'a mut Vec<u8>,
}

impl Handle {
    pub(super) fn new(
        runtime: &Arc<Runtime>,
        socket_type: SocketType,
        options: Options,
    ) -> Result<Self> {
        let waiter = Waiter::new(&runtime.services.reactor, options.spin);
        let port = Port::new(Driver::new(&runtime.services, socket_type, options)?, Side::First);
        let state = port.lock();
        let (writer, reader) = (Writer::new(state.socket().settings()), Reader::new(&state));
        drop(state);
        Ok(Self { port, writer, reader, waiter, envelope: Vec::new(), runtime: runtime.clone() })
    }

    pub(super) fn detach_writer(&mut self) -> Self {
        let mut half = self.another(Side::Second);
        mem::swap(&mut half.writer, &mut self.writer);
        half
    }

    pub(super) fn detach_reader(&mut self) -> Self {
        let mut half = self.another(Side::First);
        mem::swap(&mut half.reader, &mut self.reader);
        half
    }

    fn another(&self, side: Side) -> Self {
        let mut state = self.port.lock();
        state.add_handle();
        Self {
            port: Port::new(self.port.driver().clone(), side),
            writer: Writer::default(),
            reader: Reader::new(&state),
            waiter: self.waiter.another(),
            envelope: Vec::new(),
            runtime: self.runtime.clone(),
        }
    }

    #[inline(always)]
    pub(super) fn sending(&mut self, form: Form) -> Sending<'_> {
        self.exchange(form).sending
    }

    /// The means to take a message and to answer it, while it stays borrowed.
    #[inline(always)]
    pub(super) fn exchange(&mut self, form: Form) -> Exchange<'_> {
        let waiter = (form == Form::Blocking).then_some(&mut self.waiter);
        let sending = Sending::new(&mut self.writer, &self.port, waiter);
        Exchange { reader: &mut self.reader, sending, envelope: &mut self.envelope }
    }

    #[inline(always)]
    pub(super) fn port(&self) -> &Port {
        &self.port
    }

    pub(super) fn waiter(&self) -> &Waiter {
        &self.waiter
    }

    pub(super) fn reader(&self) -> &Reader {
        &self.reader
    }

    /// Whether messages can be sent many at a time, without a look at each.
    pub(super) fn takes_runs(&self) -> bool {
        self.writer.batches()
            && !matches!(self.port.driver().socket_type(), SocketType::XSub | SocketType::Router)
    }

    /// The batch to take the next message from. A wait must have found one.
    #[inline(always)]
    pub(super) fn batch(&mut self) -> &mut Batch {
        self.reader.batch()
    }

    /// Stops using an endpoint by `remove`, which says whether there was one.
    pub(super) fn remove_endpoint(
        &mut self,
        endpoint: Endpoint,
        remove: impl FnOnce(&mut Socket, &Endpoint, Time) -> bool,
    ) -> Result<()> {
        self.writer.forget_room();
        self.port.lock().remove_endpoint(endpoint, remove)
    }

    /// Gives the socket back the messages that have not been returned yet.
    pub(super) fn put_back(&mut self) {
        self.reader.put_back(&mut self.port.lock());
    }

    /// What a message for the peer with this routing id has to wait for.
    #[inline(always)]
    pub(super) fn room_for(&self, peer: &RoutingId, if_full: IfFull) -> Goal {
        self.writer.room_for(peer.as_ref(), if_full, &self.port)
    }

    /// Whether `goal` is known to be reached without a look at the shared state.
    #[inline(always)]
    pub(super) fn is_at(&mut self, goal: Goal) -> bool {
        match goal {
            Goal::Nothing => true,
            Goal::Room(Target::ByPattern) => self.writer.has_room(),
            Goal::Message => self.reader.has_message(self.port.driver()),
            _ => false,
        }
    }

    #[inline]
    pub(super) fn check(&mut self, goal: Goal, wakeup: Option<Wakeup<'_>>) -> Result<bool> {
        Ok(self.is_at(goal) || self.port.check(goal, wakeup, Some(&mut self.reader))?)
    }

    #[inline(always)]
    pub(super) fn block(&mut self, goal: Goal, patience: Patience) -> Result<()> {
        if !self.is_at(goal) {
            out_of_line(move || self.block_slowly(goal, patience))?;
        }
        Ok(())
    }

    fn block_slowly(&mut self, goal: Goal, patience: Patience) -> Result<()> {
        let check =
            |wakeup: Option<Wakeup<'_>>| self.port.check(goal, wakeup, Some(&mut self.reader));
        self.waiter.block(patience, goal, check)
    }

    /// Whether an async call can skip [`wait`](Self::wait), whose future costs more than a message.
    #[cfg(feature = "async")]
    #[inline(always)]
    pub(super) fn may_go_on(&mut self, goal: Goal) -> bool {
        self.is_at(goal) && self.waiter.may_keep_the_executor()
    }

    #[cfg(feature = "async")]
    pub(super) async fn wait(&mut self, goal: Goal, patience: Patience) -> Result<()> {
        let deadline = patience.deadline();
        std::future::poll_fn(|cx| self.poll(cx, goal, deadline)).await
    }

    #[cfg(feature = "async")]
    #[inline]
    pub(super) fn poll(
        &mut self,
        cx: &mut std::task::Context<'_>,
        goal: Goal,
        deadline: Option<std::time::Instant>,
    ) -> std::task::Poll<Result<()>> {
        std::task::ready!(self.waiter.share_the_executor(cx));
        if self.is_at(goal) {
            return Ok(()).into();
        }
        let check =
            |wakeup: Option<Wakeup<'_>>| self.port.check(goal, wakeup, Some(&mut self.reader));
        self.waiter.poll(cx, deadline, goal, check)
    }

    pub(super) fn start_closing(&mut self) {
        if self.port.lock().socket().is_open() {
            // An interrupt meant for an earlier call must not cost the messages still queued.
            self.port.take_interrupt();
        }
        let mut state = self.port.lock();
        self.reader.put_back(&mut state);
        state.start_closing();
    }

    pub(super) fn finish_closing(&mut self) -> Result<Stats> {
        self.port.lock().finish_closing()
    }

    /// Gives up this handle's share of the socket. If it was the last, it starts closing and returns
    /// true.
    pub(super) fn release(&mut self) -> bool {
        let mut state = self.port.lock();
        self.reader.put_back(&mut state);
        let was_last = state.remove_handle();
        drop(state);
        if was_last {
            self.start_closing();
        }
        was_last
    }
}
