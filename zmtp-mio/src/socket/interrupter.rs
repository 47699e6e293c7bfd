use std::sync::{Arc, Weak};

use crate::driver::{Driver, Side};

/// Ends a socket's wait from another thread.
#[derive(Clone)]
pub struct Interrupter {
    driver: Weak<Driver>,
    side: Side,
}

impl Interrupter {
    pub(super) fn new(driver: &Arc<Driver>, side: Side) -> Self {
        Self { driver: Arc::downgrade(driver), side }
    }

    /// Makes the call that is waiting, or else the next that has to wait, return
    /// [`Error::Interrupted`](crate::Error::Interrupted). That call has sent or taken nothing.
    pub fn interrupt(&self) {
        if let Some(driver) = self.driver.upgrade() {
            driver.lock().waiters().interrupt(self.side);
        }
    }
}

opaque_debug!(Interrupter);
