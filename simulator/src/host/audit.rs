//! Checks a socket's counts against what its streams really carried.

use std::collections::BTreeMap;

use zmtp_core::{
    SocketType,
    socket::{Medium, PeerId, Settings, Socket, Stats},
};

use crate::{
    network::{Fd, Network},
    tap::Tap,
};

pub(super) struct Audit {
    /// Under CURVE, messages cannot be told from commands.
    can_tap: bool,
    streams: BTreeMap<PeerId, Tapped>,
    /// The whole messages on the streams that have been closed.
    written: u64,
    read: u64,
    unconfirmed_bytes: usize,
}

struct Tapped {
    fd: Fd,
    written: Tap,
    read: Tap,
}

impl Audit {
    pub(super) fn new(settings: &Settings) -> Self {
        let can_tap = !settings.connection.mechanism.encrypts();
        Self { can_tap, streams: BTreeMap::new(), written: 0, read: 0, unconfirmed_bytes: 0 }
    }

    pub(super) fn opened(&mut self, id: PeerId, fd: Fd) {
        if self.can_tap {
            self.streams.insert(id, Tapped { fd, written: Tap::default(), read: Tap::default() });
        }
    }

    pub(super) fn wrote(&mut self, id: PeerId, bytes: &[u8]) {
        self.streams.get_mut(&id).into_iter().for_each(|stream| stream.written.feed(bytes));
    }

    pub(super) fn read(&mut self, id: PeerId, bytes: &[u8]) {
        self.streams.get_mut(&id).into_iter().for_each(|stream| stream.read.feed(bytes));
    }

    /// What may be lost with a stream must be in the count, and the count must not exaggerate.
    pub(super) fn closed(&mut self, id: PeerId, stats: Stats, network: &Network) {
        let counted = stats.unconfirmed_bytes - self.unconfirmed_bytes;
        self.unconfirmed_bytes = stats.unconfirmed_bytes;
        let Some(Tapped { fd, written, read }) = self.streams.remove(&id) else { return };
        let (acknowledged, read_by_peer) = network.taken(fd);
        assert!(
            counted > 0 || written.end_of_messages() <= acknowledged,
            "written messages were lost in silence"
        );
        assert!(
            counted <= (written.position() - read_by_peer).max(1),
            "{counted} unconfirmed bytes is too many"
        );
        (self.written, self.read) =
            (self.written + written.messages(), self.read + read.messages());
    }

    pub(super) fn check_flushed(&self, socket: &Socket, network: &Network) {
        assert_eq!(socket.stats().queued, 0, "flushed with messages queued");
        // A ROUTER does not wait for a peer that has lost its id, which a REQ may still be sent on.
        let is_req =
            |id| socket.peer(id).and_then(|peer| peer.socket_type()) == Some(SocketType::Req);
        for (&id, stream) in &self.streams {
            let announced =
                socket.peer(id).and_then(|peer| peer.metadata()?.get("X-Reading-Reports"));
            let may_report = announced.is_some() && socket.settings().connection.reading_reports;
            let name = socket.peer(id).and_then(|peer| peer.routing_id());
            let may_report = may_report
                && name
                    .is_none_or(|name| socket.find_peer(name.as_ref()) == Some(id) && !is_req(id));
            let is_taken = stream.written.end_of_messages() <= network.taken(stream.fd).0;
            assert!(is_taken || !may_report || network.medium() != Medium::Tcp, "flushed too soon");
        }
    }

    pub(super) fn check(&self, socket: &Socket, stats: Stats, totals: (u64, u64)) {
        let socket_type = socket.settings().connection.socket_type;
        assert_eq!((stats.sent, stats.received), totals, "{socket_type}: {stats:?}");
        // No socket of the simulation conflates both ways.
        let (conflated_out, conflated_in) = match socket_type.distribution() {
            Some(_) => (stats.conflated, 0),
            None => (0, stats.conflated),
        };
        let with_a_fate = stats.written + stats.dropped + stats.unmatched + conflated_out;
        assert_eq!(stats.copies, with_a_fate + stats.queued, "{socket_type}: {stats:?}");
        assert!(stats.copies >= stats.sent, "{socket_type}: {stats:?}");
        if !self.can_tap {
            return;
        }
        let written =
            self.written + self.streams.values().map(|it| it.written.messages()).sum::<u64>();
        assert!(
            (stats.written..=stats.written + stats.queued).contains(&written),
            "{written} written: {stats:?}"
        );
        if socket.close_outcome().is_some() {
            assert_eq!((stats.queued, self.streams.len()), (0, 0), "{socket_type}: {stats:?}");
            let accounted_for = stats.received + stats.discarded + conflated_in;
            assert!(
                socket_type.is_publisher() || accounted_for == self.read,
                "{} read: {stats:?}",
                self.read
            );
        }
    }
}
