//! A socket without its types: the caller's private state, and its way to the shared one.

use std::{mem, sync::Arc};

use zmtp_core::SocketType;

use super::{
    out_of_line,
    reader::Reader,
    wait::{Patience, Waiter},
    writer::{Sending, Writer},
};
use crate::{
    Options, Result, Stats,
    context::Runtime,
    engine::{Engine, Goal, Side, Wakeup},
};

/// Which socket, and which half of it.
pub(super) struct Port {
    pub(super) engine: Arc<Engine>,
    pub(super) side: Side,
}

impl Port {
    /// Whether `goal` is reached. If not, `wakeup` is called when it is.
    pub(super) fn check(
        &self,
        goal: Goal,
        wakeup: Option<Wakeup<'_>>,
        reader: Option<&mut Reader>,
    ) -> Result<bool> {
        let mut state = self.engine.lock();
        let is_reached = match (goal, reader) {
            (Goal::Message | Goal::Request, Some(reader)) => {
                let can_answer = goal == Goal::Message || state.has_reached(Goal::Room)?;
                if !can_answer {
                    reader.put_back(&mut state);
                }
                // A failed refill has emptied the inbox, so the last check only finds errors.
                can_answer && reader.refill(&mut state) || state.has_reached(goal)?
            }
            (Goal::Flushed, _) => {
                state.flush();
                state.has_reached(goal)?
            }
            _ => state.has_reached(goal)?,
        };
        if let (false, Some(wakeup)) = (is_reached, wakeup) {
            state.wait_for(self.side, goal, wakeup)?;
        }
        Ok(is_reached)
    }
}

pub(super) struct Handle {
    pub(super) port: Port,
    pub(super) writer: Writer,
    pub(super) reader: Reader,
    pub(super) waiter: Waiter,
    /// The envelope of the request that is being made or answered.
    pub(super) envelope: Vec<u8>,
    runtime: Arc<Runtime>,
}

impl Handle {
    pub(super) fn new(
        runtime: &Arc<Runtime>,
        socket_type: SocketType,
        options: Options,
    ) -> Result<Self> {
        let writer = Writer::new(socket_type, &options);
        let waiter = Waiter::new(&runtime.services.reactor, options.spin);
        let port = Port {
            engine: Engine::new(&runtime.services, socket_type, options)?,
            side: Side::First,
        };
        let reader = Reader::new(&port.engine.lock());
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
        let mut state = self.port.engine.lock();
        state.handles += 1;
        Self {
            port: Port { engine: self.port.engine.clone(), side },
            writer: Writer::default(),
            reader: Reader::new(&state),
            waiter: self.waiter.another(),
            envelope: Vec::new(),
            runtime: self.runtime.clone(),
        }
    }

    /// Only a call with unlimited patience may go on blocking once it has started on a message.
    #[inline(always)]
    pub(super) fn sending(&mut self, patience: Patience) -> Sending<'_> {
        let waiter = (patience == Patience::FOREVER).then_some(&mut self.waiter);
        Sending { writer: &mut self.writer, port: &self.port, waiter }
    }

    /// Whether `goal` is known to be reached without a look at the shared state.
    #[inline(always)]
    pub(super) fn is_at(&mut self, goal: Goal) -> bool {
        match goal {
            Goal::Room => self.writer.is_streaming(),
            Goal::Message => self.reader.has_message(&self.port.engine),
            Goal::Request => {
                self.writer.is_streaming() && self.reader.has_message(&self.port.engine)
            }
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
        let mut state = self.port.engine.lock();
        if state.is_open() {
            // An interrupt meant for an earlier call must not cost the messages still queued.
            state.take_interrupt(self.port.side);
        }
        self.reader.put_back(&mut state);
        state.start_closing();
    }

    pub(super) fn finish_closing(&mut self) -> Result<Stats> {
        let mut state = self.port.engine.lock();
        state.abort_closing();
        state.close_outcome()
    }

    /// Gives up this handle's share of the socket. If it was the last, it starts closing and returns
    /// true.
    pub(super) fn release(&mut self) -> bool {
        let mut state = self.port.engine.lock();
        self.reader.put_back(&mut state);
        state.handles -= 1;
        let was_last = state.handles == 0;
        drop(state);
        if was_last {
            self.start_closing();
        }
        was_last
    }
}
