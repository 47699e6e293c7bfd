//! The last line: what was moved, which is worth saying even after a failure.

use zmq_ops::Totals;

pub(crate) struct Summary {
    pub(crate) role: Role,
    pub(crate) totals: Totals,
}

pub(crate) enum Role {
    Receiver,
    Sender,
    Proxy,
}

impl Summary {
    pub(crate) fn line(self) -> String {
        let Self { role, totals: Totals { events, sent, dropped, .. } } = &self;
        let bound = if *dropped > 0 { "at least " } else { "" };
        let mut line = match role {
            Role::Receiver => format!("{events} event(s) received"),
            Role::Sender => format!("{events} event(s) taken, {bound}{sent} message(s) sent"),
            Role::Proxy => format!("{bound}{sent} message(s) forwarded"),
        };
        for (count, what) in [
            (self.totals.rejected, "rejected"),
            (self.totals.dropped, "message(s) dropped"),
            (self.totals.unmatched, "message(s) matched no subscription"),
            (self.totals.unread, "message(s) left unread"),
        ] {
            line.extend((count > 0).then(|| format!(", {count} {what}")));
        }
        if self.totals.unconfirmed_bytes > 0 {
            line += "; a peer was not seen to take its last ones, which may be lost";
        }
        line
    }
}
