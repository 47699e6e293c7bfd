//! The applications of a script, and what each checks of the messages that it gets.

use std::collections::{BTreeMap, BTreeSet};

use zmtp_core::{
    SocketType,
    pattern::Subscription,
    socket::{Event, IfFull, ReplyStatus, Target},
    wire::frame,
};

use super::{
    cast::MIDDLE,
    mail::{self, Mail, Number},
    script::{Oddity, Setup, Shape, Weather},
};
use crate::{Id, Received, World, Writing};

pub(super) struct Actors {
    setup: Setup,
    /// The present process of each socket.
    actors: Vec<Actor>,
    lives: usize,
    mail: Mail,
    /// The user of each process, and for a bound PAIR's messages the user who was there.
    users: BTreeMap<Id, String>,
    meant_for: BTreeMap<Number, String>,
}

struct Actor {
    id: Id,
    /// A REQ's outstanding request.
    asked: Option<Number>,
    /// A request for whose reply a server has had no room.
    unanswered: Option<Received>,
    topics: BTreeSet<&'static [u8]>,
    has_reattached: bool,
    is_out_of_step: bool,
}

impl Actors {
    pub(super) fn new(setup: Setup, world: &mut World) -> Self {
        let (mail, users, meant_for) = Default::default();
        let mut all = Self { setup, actors: Vec::new(), lives: 0, mail, users, meant_for };
        all.actors = (0..setup.size()).map(|who| all.start(who, world)).collect();
        all
    }

    pub(super) fn id(&self, who: usize) -> Id {
        self.actors[who].id
    }

    pub(super) fn mail(&self) -> &Mail {
        &self.mail
    }

    pub(super) fn restart(&mut self, who: usize, world: &mut World) {
        self.actors[who] = self.start(who, world);
    }

    pub(super) fn reattach(&mut self, who: usize, world: &mut World) {
        self.actors[who].has_reattached = true;
        self.setup.attach(who, self.id(who), world);
    }

    pub(super) fn send(
        &mut self,
        who: usize,
        count: usize,
        size: usize,
        how: Writing,
        world: &mut World,
    ) {
        let (id, socket_type) = (self.id(who), self.setup.socket_type(who));
        match socket_type {
            SocketType::Sub | SocketType::XSub | SocketType::Pull => {}
            SocketType::Rep | SocketType::Router => _ = self.receive(who, count, world),
            SocketType::Req => {
                let is_free =
                    self.actors[who].asked.is_none() || self.setup.weather == Weather::Rough;
                if is_free && world.request(id, &self.mail.body(0, size), how) {
                    self.actors[who].asked = Some(self.mail.post(id, size));
                }
            }
            _ => {
                let count =
                    if self.setup.oddity(who) == Some(Oddity::Conflates) { 1 } else { count };
                let (mut encoded, is_client) = (Vec::new(), self.is_served_by_middle());
                for ahead in 0..count {
                    let frames = [&[][..], &self.mail.body(ahead, size)];
                    frame::put_message(&mut encoded, &frames[usize::from(!is_client)..]);
                }
                if world.send_encoded(id, Target::ByPattern, encoded, how) {
                    let user = accepted_user(id, world).filter(|_| self.setup.shape == Shape::Pair);
                    for _ in 0..count {
                        let number = self.mail.post(id, size);
                        self.meant_for.extend(user.clone().map(|user| (number, user)));
                    }
                }
            }
        }
    }

    /// Takes up to `most` messages, which a server answers. Returns how many it took.
    pub(super) fn receive(&mut self, who: usize, most: usize, world: &mut World) -> usize {
        let (id, socket_type) = (self.id(who), self.setup.socket_type(who));
        let is_server = matches!(socket_type, SocketType::Rep | SocketType::Router);
        let mut taken = 0;
        while taken < most
            && self.answer(who, world)
            && let Some(received) = world.recv(id)
        {
            taken += 1;
            if socket_type != SocketType::XPub {
                self.check(who, &received, world);
            }
            self.actors[who].unanswered = is_server.then_some(received);
        }
        self.answer(who, world);
        if let Some(host) = world.ours(id) {
            let is_conflating = self.setup.oddity(who) == Some(Oddity::Conflates);
            assert!(
                !is_conflating || taken <= host.stream_count() + self.ended_since_input(id, world),
                "{taken} were waiting"
            );
            if taken < most && host.socket().reply_status() == ReplyStatus::Lost {
                self.actors[who].asked = None;
            }
        }
        taken
    }

    /// Adds or removes a topic, or with every fourth the subscription to everything.
    pub(super) fn resubscribe(&mut self, who: usize, choice: u8, world: &mut World) {
        let Actor { id, topics, .. } = &mut self.actors[who];
        if matches!(self.setup.socket_type(who), SocketType::Sub | SocketType::XSub)
            && !self.setup.is_foreign(who)
        {
            let topic = if choice.is_multiple_of(4) { &[] } else { mail::topic(choice.into()) };
            match topics.remove(topic) {
                true => world.subscribe(*id, Subscription::Cancel(topic)),
                false => world.subscribe(
                    *id,
                    Subscription::Subscribe(topics.replace(topic).unwrap_or(topic)),
                ),
            }
        }
    }

    fn start(&mut self, who: usize, world: &mut World) -> Actor {
        self.lives += 1;
        let id = self.setup.start(who, self.lives, world);
        self.users.insert(id, self.lives.to_string());
        Actor {
            id,
            asked: None,
            unanswered: None,
            has_reattached: false,
            is_out_of_step: false,
            topics: BTreeSet::from([&[][..]]),
        }
    }

    fn is_served_by_middle(&self) -> bool {
        matches!(self.setup.shape, Shape::RepFromClients | Shape::RouterFromClients)
    }

    /// Each of the peers that were there for the last input may have left its newest message.
    fn ended_since_input(&self, id: Id, world: &World) -> usize {
        let endings = world
            .host(id)
            .events()
            .iter()
            .filter(|(_, event)| matches!(event, Event::Disconnected { .. }));
        let senders = if self.id(MIDDLE) == id { self.setup.size() - 1 } else { 1 };
        endings.count().min(2 * senders)
    }

    /// Echoes the last request, and returns whether that is done with.
    fn answer(&mut self, who: usize, world: &mut World) -> bool {
        let Actor { id, unanswered, .. } = &mut self.actors[who];
        let is_rep = self.setup.socket_type(who) == SocketType::Rep;
        let if_full = if is_rep { IfFull::HoldBack } else { self.setup.if_full };
        unanswered.take_if(|request| {
            let Some(target) = world.reply_target(*id, request, if_full) else { return true };
            let encoded = request.message.as_ref().encoded().to_vec();
            let how = if encoded.len() > 500 { Writing::Direct } else { Writing::Queued };
            let is_sent = world.send_encoded(*id, target, encoded, how);
            assert!(
                is_sent || !is_rep || request.from.is_none(),
                "a REP had to wait for one client"
            );
            is_sent || request.from.is_none()
        });
        unanswered.is_none()
    }

    fn check(&mut self, who: usize, received: &Received, world: &World) {
        let (id, socket_type) = (self.id(who), self.setup.socket_type(who));
        let body = received.message.iter().last().unwrap();
        let connection = received.from.as_ref().map(|(connection, _)| *connection);
        // A subscriber that comes back before its last connection has closed is two subscribers.
        let is_twofold = self.actors[who].has_reattached
            && matches!(socket_type, SocketType::Sub | SocketType::XSub);
        let number = self.mail.receive(id, connection.filter(|_| is_twofold), body);
        let sender = self.mail.sender(number);
        let is_reply =
            socket_type == SocketType::Req || self.is_served_by_middle() && who != MIDDLE;
        // Clients of one name get each other's replies, and so does a client's successor.
        let is_named =
            matches!(self.setup.oddity(who), Some(Oddity::SharesName | Oddity::BindsAndConnects));
        if socket_type == SocketType::Req {
            let actor = &mut self.actors[who];
            // Nothing tells the reply to a predecessor's plain request from the reply to its own.
            actor.is_out_of_step |=
                sender != id && (who == MIDDLE || is_named && self.setup.has_named_dealer());
            let asked = actor.asked.take();
            assert!(actor.is_out_of_step || asked == Some(number), "the reply to another request");
        }
        match self.setup.shape {
            _ if is_reply => {
                assert!(sender == id || is_named || who == MIDDLE, "another client's reply")
            }
            Shape::PubToSubs | Shape::SubFromPubs => {
                let is_wanted = self.actors[who].topics.iter().any(|topic| body.starts_with(topic));
                assert!(
                    is_wanted || socket_type == SocketType::XSub,
                    "a message that it did not ask for"
                );
            }
            _ => assert_eq!(self.mail.receptions(number), 1, "{number:?} went to two peers"),
        }
        if let Some(user) = self.meant_for.get(&number) {
            assert_eq!(user, &self.users[&id], "{number:?} went to another user");
        }
        // A message that goes back into a queue comes after later ones.
        let has_lost_a_peer =
            |id| world.ours(id).is_some_and(|host| host.socket().route_changes() > 0);
        let may_be_requeued = !matches!(self.setup.shape, Shape::PubToSubs | Shape::SubFromPubs)
            && has_lost_a_peer(sender);
        let has_two_ways = self.setup.has_proxy || is_named || received.from.is_none();
        if !may_be_requeued && (self.setup.weather == Weather::Fair && !is_named || !has_two_ways) {
            self.mail.check_order(id, connection, number);
        }
    }
}

/// The user of a socket's one peer, if that connected to it and has logged in.
fn accepted_user(id: Id, world: &World) -> Option<String> {
    let host = world.ours(id).filter(|host| host.socket().peer_count() == 1)?;
    let latest = host.events().iter().rev().find_map(|(_, event)| match event {
        Event::HandshakeDone { peer } => Some(peer),
        _ => None,
    });
    let peer = latest.filter(|peer| peer.endpoint().port() == Some(1))?;
    peer.user_id().filter(|user| user.parse::<usize>().is_ok()).map(str::to_owned)
}
