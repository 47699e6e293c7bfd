use std::sync::Arc;

use zmtp_core::{pattern::Subscription, socket::Socket};

use super::{Interrupter, reader::Reader};
use crate::{
    Error, Result,
    driver::{Driver, Goal, Locked, Side, Wakeup},
};

/// Which socket, and which half of it.
pub(super) struct Port {
    driver: Arc<Driver>,
    side: Side,
}

impl Port {
    pub(super) fn new(driver: Arc<Driver>, side: Side) -> Self {
        Self { driver, side }
    }

    #[inline(always)]
    pub(super) fn driver(&self) -> &Arc<Driver> {
        &self.driver
    }

    pub(super) fn lock(&self) -> Locked<'_> {
        self.driver.lock()
    }

    pub(super) fn interrupter(&self) -> Interrupter {
        Interrupter::new(&self.driver, self.side)
    }

    /// Forgets an interrupt that no wait has met, and returns whether there was one.
    pub(super) fn take_interrupt(&self) -> bool {
        self.lock().waiters().take_interrupt(self.side)
    }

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
