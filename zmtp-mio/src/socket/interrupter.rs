use std::sync::{Arc, Weak};

use super::handle::Port;
use crate::engine::{Engine, Side};

/// Ends a socket's wait from another thread.
#[derive(Clone)]
pub struct Interrupter {
    engine: Weak<Engine>,
    side: Side,
}

impl Interrupter {
    pub(super) fn new(port: &Port) -> Self {
        Self { engine: Arc::downgrade(&port.engine), side: port.side }
    }

    /// Makes the call that is waiting, or else the next that has to wait, return
    /// [`Error::Interrupted`](crate::Error::Interrupted). That call has sent or taken nothing.
    pub fn interrupt(&self) {
        if let Some(engine) = self.engine.upgrade() {
            engine.lock().interrupt(self.side);
        }
    }
}

opaque_debug!(Interrupter);
