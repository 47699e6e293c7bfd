//! zmtp-core alone.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use harness::{Digest, Inspect, Library, PUSH_HANDSHAKE};
use zmtp_core::wire::frame;
use zmtp_core::{Config, Connection, Messages, SocketType};

pub struct Core;

impl Library for Core {
    fn parser(&self) -> Result<impl FnMut(&'static [u8]) -> Result<Digest>> {
        let now = Instant::now();
        let mut connection = Connection::new(Arc::new(Config::new(SocketType::Pull)), now, |_| {});
        let mut buffer = PUSH_HANDSHAKE.concat();
        let _ = connection.handle_input(&mut buffer, now);
        Ok(move |wire: &[u8]| {
            // It decodes in place, so this pays for a copy that a socket's read makes anyway.
            wire.clone_into(&mut buffer);
            let whole = connection.handle_input(&mut buffer, now).whole;
            Ok(Digest::of_frames(Messages::new(&buffer[..whole]).map(|message| message.first())))
        })
    }

    fn emitter(&self, bodies: &[&'static [u8]]) -> Result<impl FnMut(Inspect<'_>)> {
        let mut wire = Vec::new();
        Ok(move |inspect: Inspect<'_>| {
            wire.clear();
            for body in bodies {
                frame::put_message(&mut wire, [body]);
            }
            inspect(&wire);
        })
    }
}
