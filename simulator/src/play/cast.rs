//! The sockets of a script: their types, settings and endpoints.

use zmtp_core::{
    Heartbeat, SocketType,
    mechanism::{Login, Mechanism, SecretKey},
    pattern::{RoutingId, Subscription},
    socket::{IfFull, Settings, WhenFull},
};

use super::script::{Oddity, Security, Setup, Shape, Weather};
use crate::{Id, Pings, Port, World, secs};

pub(super) const MIDDLE: usize = 0;

/// Where peers connect, and with a proxy where the middle socket does.
const HUB: Port = Port(1);
const PROXY_FRONT: Port = Port(2);

fn own_port(who: usize) -> Port {
    Port(10 + who as u16)
}

impl Setup {
    /// The number of sockets, not counting a proxy's.
    pub(super) fn size(&self) -> usize {
        if self.shape == Shape::Pair && self.weather == Weather::Fair { 2 } else { 4 }
    }

    pub(super) fn socket_type(&self, who: usize) -> SocketType {
        use SocketType::*;
        let raw = |raw, cooked| {
            if self.quirks[who].is_raw() && !self.quirks[who].is_foreign() { raw } else { cooked }
        };
        let client = if self.is_foreign(who) { Dealer } else { raw(Dealer, Req) };
        let (middle, peer) = match self.shape {
            Shape::PushToPulls => (Push, Pull),
            Shape::PullFromPushes => (Pull, Push),
            Shape::PubToSubs => (raw(XPub, Pub), raw(XSub, Sub)),
            Shape::SubFromPubs => (raw(XSub, Sub), raw(XPub, Pub)),
            Shape::ReqToReps => (Req, raw(Router, Rep)),
            Shape::RepFromClients => (Rep, client),
            Shape::RouterFromClients => (Router, client),
            Shape::Pair => (Pair, Pair),
            Shape::Dealers => (Dealer, Dealer),
        };
        if who == MIDDLE { middle } else { peer }
    }

    pub(super) fn is_foreign(&self, who: usize) -> bool {
        who != MIDDLE && self.shape != Shape::SubFromPubs && self.quirks[who].is_foreign()
    }

    /// Whether it can be relied on to say that it is reading. A client's word may be stuck behind
    /// its own requests, which matters at a ROUTER that does not hold it back.
    pub(super) fn may_crawl(&self, who: usize) -> bool {
        let is_exposed = self.shape == Shape::RouterFromClients && self.if_full == IfFull::Reserve;
        !self.is_foreign(who) && (who == MIDDLE || !is_exposed)
    }

    pub(super) fn has_named_dealer(&self) -> bool {
        (1..self.size()).any(|who| {
            self.oddity(who) == Some(Oddity::SharesName)
                && self.socket_type(who) == SocketType::Dealer
        })
    }

    /// In fair weather, only those that lose nothing.
    pub(super) fn oddity(&self, who: usize) -> Option<Oddity> {
        let socket_type = self.socket_type(who);
        self.quirks[who].oddity().filter(|oddity| match oddity {
            Oddity::BindsAndConnects => {
                self.shape == Shape::RouterFromClients && who != MIDDLE && !self.is_foreign(who)
            }
            _ if self.weather == Weather::Fair => false,
            Oddity::Drops => socket_type.distribution().is_some() && socket_type != SocketType::Req,
            Oddity::Conflates => socket_type.can_conflate() && socket_type != SocketType::Dealer,
            Oddity::SharesName => socket_type.announces_routing_id() && who != MIDDLE,
        })
    }

    pub(super) fn ports(&self, who: usize) -> Vec<Port> {
        self.endpoints(who).into_iter().flatten().collect()
    }

    /// Starts a socket, or starts it again, with the `life`th user name.
    pub(super) fn start(&self, who: usize, life: usize, world: &mut World) -> Id {
        let mut settings = self.settings(self.socket_type(who), who == MIDDLE, life);
        let (quirks, connection) = (self.quirks[who], &mut settings.connection);
        connection.heartbeat = quirks.has_heartbeats().then(|| Heartbeat::new(secs(1), secs(3)));
        match self.oddity(who) {
            Some(Oddity::Drops) => settings.when_full = WhenFull::Drop,
            Some(Oddity::Conflates) => settings.conflate = true,
            Some(Oddity::SharesName) => {
                connection.routing_id = RoutingId::new("shared").ok();
                connection.mechanism =
                    self.settings(SocketType::Dealer, false, 0).connection.mechanism;
            }
            Some(Oddity::BindsAndConnects) => {
                connection.routing_id = RoutingId::new([b'0' + who as u8]).ok()
            }
            None => {}
        }
        let id = if self.is_foreign(who) {
            let mut config = settings.connection;
            // Its first PING could be behind a pause, which is beyond our reach.
            let has_pings = config.heartbeat.take().is_some() && self.weather == Weather::Rough;
            config.reading_reports = false;
            world.add_foreign(
                config,
                has_pings.then_some(Pings { interval: secs(1), timeout: secs(3) }),
            )
        } else {
            world.add(settings)
        };
        if matches!(self.socket_type(who), SocketType::Sub | SocketType::XSub) {
            world.subscribe(id, Subscription::Subscribe(b""));
        }
        self.attach(who, id, world);
        id
    }

    pub(super) fn attach(&self, who: usize, id: Id, world: &mut World) {
        let [bound, connected] = self.endpoints(who);
        bound.into_iter().for_each(|port| world.bind(id, port));
        connected.into_iter().for_each(|port| world.connect(id, port));
    }

    /// Returns its two sockets, if the setup has one.
    pub(super) fn start_proxy(&self, world: &mut World) -> Option<[Id; 2]> {
        let types = match self.shape {
            _ if !self.has_proxy => return None,
            Shape::PubToSubs => [SocketType::XSub, SocketType::XPub],
            _ => [SocketType::Pull, SocketType::Push],
        };
        let [front, back] = [0, 1].map(|side| world.add(self.settings(types[side], side == 1, 0)));
        world.bind(front, PROXY_FRONT);
        world.bind(back, HUB);
        self.binding_peers().for_each(|port| world.connect(back, port));
        world.add_proxy([front, back]);
        Some([front, back])
    }

    /// The ports that a socket binds, and those that it connects to.
    fn endpoints(&self, who: usize) -> [Vec<Port>; 2] {
        match self.oddity(who) {
            _ if who == MIDDLE && self.has_proxy => [vec![], vec![PROXY_FRONT]],
            _ if who == MIDDLE => [vec![HUB], self.binding_peers().collect()],
            Some(Oddity::BindsAndConnects) => [vec![own_port(who)], vec![HUB]],
            _ if self.quirks[who].binds() => [vec![own_port(who)], vec![]],
            _ => [vec![], vec![HUB]],
        }
    }

    fn binding_peers(&self) -> impl Iterator<Item = Port> {
        (1..self.size()).flat_map(|who| self.endpoints(who).into_iter().next().unwrap())
    }

    fn settings(&self, socket_type: SocketType, is_server: bool, user: usize) -> Settings {
        let mut settings = Settings::new(socket_type);
        let server_key = || SecretKey::from_bytes(&[1; 32]);
        settings.queue_limit = self.queue_limit;
        settings.connection.mechanism = match (self.security, is_server) {
            (Security::Null, _) => Mechanism::Null,
            (Security::Plain, true) => Mechanism::PlainServer,
            (Security::Plain, false) => {
                Mechanism::PlainClient(Login::new(user.to_string(), "").unwrap())
            }
            (Security::Curve, true) => Mechanism::CurveServer(server_key()),
            (Security::Curve, false) => Mechanism::CurveClient {
                secret_key: SecretKey::from_bytes(&[2; 32]),
                server_key: server_key().public_key(),
            },
        };
        settings
    }
}
