//! Adds to a socket's own log: each new reason for retrying, once, and which mode would fit.

use std::collections::HashMap;

use zmtp_mio::ProtocolError::{ClosedInHandshake, IncompatibleSocket};
use zmtp_mio::{Event, Monitor, Reason, SocketType};

use crate::link::Unreached;

/// Returns when the socket has closed.
pub(crate) fn follow(monitor: Monitor, unreached: &Unreached) {
    let (mut reasons, mut advised) = (HashMap::new(), false);
    for event in monitor {
        match event {
            Event::Retrying { endpoint, reason, .. } => {
                let why = format!("{endpoint}: {reason}");
                unreached.lock().iter_mut().for_each(|last| last.clone_from(&why));
                if reasons.insert(endpoint, why.clone()).as_ref() != Some(&why) {
                    tracing::info!("retrying {why}");
                }
            }
            Event::HandshakeDone { peer } => {
                *unreached.lock() = None;
                reasons.remove(peer.endpoint());
            }
            Event::HandshakeFailed {
                reason:
                    Reason::Protocol(IncompatibleSocket { ours, .. } | ClosedInHandshake { ours }),
                ..
            } if !std::mem::replace(&mut advised, true) => advise(ours),
            _ => {}
        }
    }
}

fn advise(ours: SocketType) {
    let (mode, does, other_peer, other_mode) = match ours {
        SocketType::Sub => ("sub", "receives from a PUB", "PUSH", "pull"),
        SocketType::Pull => ("pull", "receives from a PUSH", "PUB", "sub"),
        SocketType::Pub => ("pub", "sends to a SUB", "PULL", "push"),
        _ => ("push", "sends to a PULL", "SUB", "pub"),
    };
    tracing::warn!(
        "the {mode} mode {does} socket; for a {other_peer} socket use the {other_mode} mode"
    );
}
