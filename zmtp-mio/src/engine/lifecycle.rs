//! The life of a connection within its socket: started, admitted, opened, closed and ended.

use std::{
    io, mem,
    sync::Arc,
    time::{Duration, Instant},
};

use mio::Interest;
use zmtp_core::{Connection, PeerInfo, SocketType, mechanism::Credentials};

use super::{
    LinkId, Phase, State, Target, add_source,
    intake::Arrived,
    link::{Link, Origin, Reading, Status, check_interval},
};
use crate::{
    Client, DuplicateId, Endpoint, Event, Peer, ProtocolError, Reason, reactor::Signal,
    transport::Stream,
};

/// The most threads of one context that may be checking credentials.
const MAX_AUTHENTICATING: usize = 1024;

/// How long a closing socket waits for a peer's end when it has sent it no message.
const RECEIVER_GRACE: Duration = Duration::from_secs(1);

impl State {
    pub(super) fn start_link(
        &mut self,
        mut stream: Stream,
        endpoint: Endpoint,
        origin: Origin,
    ) -> io::Result<()> {
        let address = stream.prepare(self.options.keepalive)?;
        let (now, mut randomness) = (Instant::now(), Ok(()));
        let connection = Connection::new(self.config.clone(), now, |bytes| {
            randomness = randomness.and(getrandom::fill(bytes));
        });
        randomness?;
        let peer = Peer { endpoint, address, user_id: None, routing_id: None, handshake: None };
        let id = self.links.try_insert_with_key(|id| {
            let source = add_source(&self.services, &self.engine, move |state, signal| {
                state.on_link_signal(id, signal)
            });
            stream.register(self.services.reactor.registry(), &source, Interest::READABLE)?;
            io::Result::Ok(Link::new(stream, source, connection, peer, origin))
        })?;
        self.reporter.report(Event::Connected { peer: self.links[id].peer.clone() });
        if let Origin::Listener(_) = origin {
            self.unfinished.push_back((id, now));
        }
        if self.is_paired() {
            // Before our handshake tells the peer that it may send.
            self.end_link(id, Reason::AlreadyPaired);
        }
        self.attend(id, None);
        Ok(())
    }

    fn on_link_signal(&mut self, id: LinkId, signal: Signal) {
        let Some(link) = self.links.get_mut(id) else {
            return;
        };
        link.is_ending |= signal == Signal::Ended;
        match (signal, link.reading) {
            (Signal::Readable | Signal::Ended, Reading::Drained)
            | (Signal::Resume, Reading::Resuming) => self.read(id),
            (Signal::Ended, Reading::Paused) => link.resume_reading(),
            (Signal::Readable | Signal::Ended | Signal::Resume, _) => {}

            (Signal::Writable, _) => {
                link.on_writable(self.services.reactor.registry());
                self.write(id);
                self.route();
            }
            (Signal::Timer, _) => self.on_link_timer(id),
        }
    }

    fn on_link_timer(&mut self, id: LinkId) {
        let (now, linger) = (Instant::now(), self.options.linger);
        let link = &mut self.links[id];
        link.source.timer_fired();
        if link.reading != Reading::Paused
            && link.connection.poll_timeout().is_some_and(|at| at <= now)
        {
            // If it is this process that was frozen, the peer's answer is waiting to be read.
            self.read(id);
        }
        let Some(link) = self.links.get_mut(id) else {
            return;
        };
        if link.status != Status::Closing {
            link.connection.handle_timeout(now);
        } else if link.reading == Reading::Paused && link.outbox.is_empty() {
            // It is our application that holds up the peer's last messages.
            link.start_watch(now);
        }
        if link.check_progress(now) && !link.has_stalled(linger) {
            self.phase.note_progress(now, linger);
        }
        let has_nothing_to_lose = !link.has_sent_messages() && !matches!(self.phase, Phase::Open);
        let (patience, reason) = match has_nothing_to_lose {
            true => (linger.min(RECEIVER_GRACE), Reason::ClosedByUs),
            false => (linger, Reason::LingerExpired),
        };
        if link.status == Status::Closing && link.has_stalled(patience) {
            self.read_dry_and_end(id, reason);
        } else if link.status == Status::Closing && link.has_fallen_silent() {
            self.read_dry_and_end(id, ProtocolError::HeartbeatTimeout.into());
        }
        self.report_reading(id, now);
        self.attend(id, None);
        self.route();
    }

    /// Acts on whatever the link's protocol state has to say, and on the messages it has decoded.
    pub(super) fn attend(&mut self, id: LinkId, arrived: Option<Arrived>) {
        let mut failure = None;
        while let Some(event) = self.links.get_mut(id).and_then(|link| link.connection.poll_event())
        {
            match event {
                zmtp_core::Event::Authenticate(credentials) => self.authenticate(id, credentials),
                zmtp_core::Event::Ready(info) => self.open_link(id, info),
                zmtp_core::Event::Failed(error) => failure = Some(error),
            }
        }
        if let Some(arrived) = arrived {
            failure = self.deliver(id, arrived).err().or(failure);
        }
        if self.links.get(id).is_some_and(|link| link.connection.has_transmit()) {
            self.write(id);
        }
        match failure {
            Some(error) => self.end_link(id, error.into()),
            None => self.set_link_timer(id),
        }
    }

    pub(super) fn set_link_timer(&mut self, id: LinkId) {
        let Some(link) = self.links.get_mut(id) else {
            return;
        };
        let protocol = link.connection.poll_timeout().filter(|_| link.status != Status::Closing);
        let mut patience = self.options.stall_timeout;
        if link.status == Status::Closing || !matches!(self.phase, Phase::Open) {
            let silence = link.connection.longest_silence().unwrap_or(Duration::MAX);
            patience = patience.min(self.options.linger).min(silence);
        }
        let check = link.last_check().map(|at| at + check_interval(patience));
        let report = link.next_report.map(|(at, _)| at);
        link.source.wake_by([protocol, check, report].into_iter().flatten().min());
    }

    pub(super) fn write(&mut self, id: LinkId) {
        let Some(link) = self.links.get_mut(id) else {
            return;
        };
        link.is_unwritten = false;
        link.write(self.services.reactor.registry());
        if link.passed_over && link.outbox.is_empty() {
            link.passed_over = false;
            self.backlog.passed_over -= 1;
            let (peer, dropped) = (link.peer.clone(), mem::take(&mut link.dropped));
            self.reporter.report(Event::PeerResumed { peer, dropped });
        }
    }

    fn authenticate(&mut self, id: LinkId, credentials: Credentials) {
        let client = Client { address: self.links[id].peer.address, credentials };
        let authenticating = &self.services.authenticating;
        match self.options.security.admit.clone() {
            Some(admit) if !admit.may_block => self.apply_verdict(id, admit.decide(&client)),
            Some(admit) if authenticating.count() < MAX_AUTHENTICATING => {
                let job = authenticating.start();
                let decide = move || (admit.decide(&client), job);
                let started = self.offload("zmtp-admit", decide, move |state, (user_id, _)| {
                    state.apply_verdict(id, user_id);
                });
                if let Err(error) = started {
                    self.end_link(id, error.into());
                }
            }
            // No ERROR is sent, since a libzmq client would never try again.
            _ => self.end_link(id, Reason::TooManyHandshakes),
        }
    }

    fn apply_verdict(&mut self, id: LinkId, user_id: Option<String>) {
        let Some(link) = self.links.get_mut(id) else {
            return;
        };
        match user_id {
            Some(_) => link.connection.admit(Instant::now()),
            None => link.connection.refuse(),
        }
        Arc::make_mut(&mut link.peer).user_id = user_id;
        self.decode_again(id);
    }

    fn is_paired(&self) -> bool {
        self.socket_type() == SocketType::Pair && !self.peers.is_empty()
    }

    fn open_link(&mut self, id: LinkId, info: PeerInfo) {
        if self.is_paired() {
            return self.end_link(id, Reason::AlreadyPaired);
        }
        let mut routing_id = None;
        if self.socket_type() == SocketType::Router {
            if let Some(holder) =
                info.routing_id.as_ref().and_then(|wanted| self.routing_ids.get(wanted.as_ref()))
            {
                if !self.may_take_over(id, holder) {
                    return self.end_link(id, Reason::RoutingIdInUse);
                }
                self.read_dry_and_end(holder, Reason::Replaced);
            }
            routing_id = Some(self.routing_ids.assign(id, info.routing_id.clone()));
        }
        // What was sent before this peer came is not for it, unless nobody else takes it.
        self.flush();

        let link = &mut self.links[id];
        let peer = Arc::make_mut(&mut link.peer);
        (peer.routing_id, peer.handshake) = (routing_id, Some(info));
        link.status = Status::Open;
        self.subscribing.replay(&mut link.connection);
        if let Some(welcome) = &self.options.welcome {
            link.connection.send_welcome(welcome.as_ref());
        }
        self.reporter.report(Event::HandshakeDone { peer: link.peer.clone() });
        if let Origin::Dialer(dialer) = link.origin {
            self.reset_backoff(dialer);
        }
        self.unfinished.retain(|&(unfinished, _)| unfinished != id);
        self.peers.push(id);
        self.inbox.add(id);
        if self.is_round_robin() && !self.backlog.is_empty() {
            // It is about to take messages that were waiting for a peer.
            self.phase.note_progress(Instant::now(), self.options.linger);
        }
        self.write(id);
        self.route();
    }

    fn may_take_over(&self, newcomer: LinkId, holder: LinkId) -> bool {
        let (newcomer, holder) = (&self.links[newcomer].peer, &self.links[holder].peer);
        self.options.duplicate_id == DuplicateId::TakeOver
            && newcomer.user_id == holder.user_id
            && holder.handshake.as_ref().is_some_and(|info| info.routing_id.is_some())
    }

    /// Closes in good order the links for which `is_meant` holds.
    pub(super) fn close_links(&mut self, is_meant: impl Fn(&Link) -> bool) {
        let ignored_limits = mem::replace(&mut self.backlog.ignores_limits, true);
        self.shut_lane();
        self.backlog.ignores_limits = ignored_limits;

        let meant = self.links.iter().filter(|(_, link)| is_meant(link));
        for (id, status) in meant.map(|(id, link)| (id, link.status)).collect::<Vec<_>>() {
            match status {
                Status::Handshake => self.end_link(id, Reason::ClosedByUs),
                Status::Open => {
                    self.withdraw(id);
                    let link = &mut self.links[id];
                    link.status = Status::Closing;
                    link.start_watch(Instant::now());
                    link.resume_reading();
                    self.write(id);
                    self.set_link_timer(id);
                }
                Status::Closing => {}
            }
        }
    }

    /// Takes an open link out of routing.
    fn withdraw(&mut self, id: LinkId) {
        let link = &mut self.links[id];
        self.backlog.passed_over -= usize::from(mem::take(&mut link.passed_over));
        if let Some(routing_id) = &link.peer.routing_id {
            self.routing_ids.release(id, routing_id);
        }
        if let Some(at) = self.peers.iter().position(|&peer| peer == id) {
            self.peers.remove(at);
            self.backlog.turn -= usize::from(at < self.backlog.turn);
        }
        self.forget_subscriber(id);
    }

    /// Ends a link now. Its unwritten messages go to another peer if they can, and are counted if not.
    pub(super) fn end_link(&mut self, id: LinkId, reason: Reason) {
        match self.links.get(id).map(|link| link.status) {
            Some(Status::Open) => self.withdraw(id),
            Some(Status::Handshake) => self.unfinished.retain(|&(unfinished, _)| unfinished != id),
            _ => {}
        }
        let Some(mut link) = self.links.remove(id) else {
            return;
        };
        link.stream.deregister(self.services.reactor.registry());
        // Until we close, a peer that leaves in good order just wants no more.
        if !self.is_open() || !matches!(reason, Reason::ClosedByPeer) {
            let unconfirmed = link.unconfirmed_bytes(&reason);
            self.stats.unconfirmed_bytes = self.stats.unconfirmed_bytes.saturating_add(unconfirmed);
        }
        let Link { stream, peer, outbox, status, origin, dropped, .. } = link;
        drop(stream);

        // A message that was cut short is not sent again: it may be what made the peer hang up.
        let (unwritten, was_cut) = outbox.into_unwritten();
        let mut lost = u64::from(was_cut);
        // The next peer to connect to a PAIR may be somebody else (RFC 31).
        let was_private = self.socket_type() == SocketType::Pair
            && status != Status::Handshake
            && matches!(origin, Origin::Listener(_));
        if was_private && self.peers.is_empty() {
            self.commit();
            lost += self.backlog.clear();
        }
        let can_requeue = self.is_round_robin()
            && !was_private
            && self.phase.is_routing()
            && !matches!(reason, Reason::RequestAbandoned);
        self.asking.link_ended(id, origin, can_requeue && !unwritten.is_empty());
        for segment in unwritten.into_iter().rev() {
            match can_requeue {
                true => self.backlog.push_front(Target::ByPattern, segment),
                false => lost += segment.messages as u64,
            }
        }
        self.stats.dropped += lost;
        self.inbox.depart(id);
        self.reporter.report(match status {
            Status::Handshake => Event::HandshakeFailed { peer, reason: reason.clone() },
            _ => Event::Disconnected { peer, reason: reason.clone(), dropped: dropped + lost },
        });
        if let Origin::Dialer(dialer) = origin {
            self.retry(dialer, reason);
        }
        if status != Status::Handshake {
            self.shut_lane();
        }
    }
}
