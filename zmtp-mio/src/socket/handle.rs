//! A socket without its types: the caller's private state, and its way to the shared one.

use std::{mem, sync::Arc};

use zmtp_core::{
    SocketType,
    pattern::Subscription,
    socket::{Socket, Target},
};

use super::{
    calls::Form,
    out_of_line,
    reader::Reader,
    wait::{Patience, Waiter},
    writer::{Sending, Writer},
};
use crate::{
    Error, Options, Result, Stats,
    context::Runtime,
    driver::{Driver, Goal, Side, Wakeup},
};

/// Which socket, and which half of it.
pub(super) struct Port {
    pub(super) driver: Arc<Driver>,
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
        let mut state = self.driver.lock();
        match goal {
            Goal::Written => state.flush(),
            Goal::Flushed => {
                state.commit();
                state.socket_now().0.flush();
                state.carry_out();
            }
            _ => {}
        }
        // A failed refill has emptied the inbox, so the check that follows only finds errors.
        let is_reached = reader
            .is_some_and(|reader| goal == Goal::Message && reader.refill(&mut state))
            || goal.is_reached(state.socket())?;
        if let (false, Some(wakeup)) = (is_reached, wakeup) {
            state.waiters().add(self.side, goal, wakeup)?;
        }
        Ok(is_reached)
    }

    /// Has `apply` make a change to our own subscriptions, behind the messages sent so far.
    pub(super) fn subscribe(
        &self,
        change: Subscription<'_>,
        apply: impl FnOnce(&mut Socket),
    ) -> Result<()> {
        let mut state = self.driver.lock();
        state.check_open()?;
        if change.prefix().len() > Subscription::MAX_PREFIX {
            return Err(Error::PrefixTooLong);
        }
        state.flush();
        apply(state.socket_now().0);
        Ok(())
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
        let waiter = Waiter::new(&runtime.services.reactor, options.spin);
        let port = Port {
            driver: Driver::new(&runtime.services, socket_type, options)?,
            side: Side::First,
        };
        let state = port.driver.lock();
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
        let mut state = self.port.driver.lock();
        state.add_handle();
        Self {
            port: Port { driver: self.port.driver.clone(), side },
            writer: Writer::default(),
            reader: Reader::new(&state),
            waiter: self.waiter.another(),
            envelope: Vec::new(),
            runtime: self.runtime.clone(),
        }
    }

    #[inline(always)]
    pub(super) fn sending(&mut self, form: Form) -> Sending<'_> {
        let waiter = (form == Form::Blocking).then_some(&mut self.waiter);
        Sending { writer: &mut self.writer, port: &self.port, waiter }
    }

    /// Whether `goal` is known to be reached without a look at the shared state.
    #[inline(always)]
    pub(super) fn is_at(&mut self, goal: Goal) -> bool {
        match goal {
            Goal::Nothing => true,
            Goal::Room(Target::ByPattern) => self.writer.has_room(),
            Goal::Message => self.reader.has_message(&self.port.driver),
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
        let mut state = self.port.driver.lock();
        if state.socket().is_open() {
            // An interrupt meant for an earlier call must not cost the messages still queued.
            state.waiters().take_interrupt(self.port.side);
        }
        self.reader.put_back(&mut state);
        state.start_closing();
    }

    pub(super) fn finish_closing(&mut self) -> Result<Stats> {
        self.port.driver.lock().finish_closing()
    }

    /// Gives up this handle's share of the socket. If it was the last, it starts closing and returns
    /// true.
    pub(super) fn release(&mut self) -> bool {
        let mut state = self.port.driver.lock();
        self.reader.put_back(&mut state);
        let was_last = state.remove_handle();
        drop(state);
        if was_last {
            self.start_closing();
        }
        was_last
    }
}
