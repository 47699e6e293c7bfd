use std::{fmt, net::SocketAddr};

use super::Endpoint;
use crate::{PeerInfo, SocketType, pattern::RoutingId, wire::Metadata};

/// The other end of one connection. What its handshake tells is absent until that is done.
#[derive(Debug, Clone)]
pub struct Peer {
    endpoint: Endpoint,
    address: Option<SocketAddr>,
    user_id: Option<String>,
    routing_id: Option<RoutingId>,
    handshake: Option<PeerInfo>,
}

impl Peer {
    pub(super) fn new(endpoint: Endpoint, address: Option<SocketAddr>) -> Self {
        Self { endpoint, address, user_id: None, routing_id: None, handshake: None }
    }

    pub(super) fn set_user_id(&mut self, user_id: String) {
        self.user_id = Some(user_id);
    }

    pub(super) fn identify(&mut self, handshake: PeerInfo, routing_id: Option<RoutingId>) {
        (self.handshake, self.routing_id) = (Some(handshake), routing_id);
    }

    /// The endpoint that our socket bound, or connected to.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Its address, over TCP.
    pub fn address(&self) -> Option<SocketAddr> {
        self.address
    }

    /// Who our rule for admitting clients took it to be.
    pub fn user_id(&self) -> Option<&str> {
        self.user_id.as_deref()
    }

    /// The id by which our ROUTER knows it.
    pub fn routing_id(&self) -> Option<&RoutingId> {
        self.routing_id.as_ref()
    }

    /// Its socket type.
    pub fn socket_type(&self) -> Option<SocketType> {
        self.handshake.as_ref()?.socket_type
    }

    /// The properties that it sent. They are its own claims, whatever their names.
    pub fn metadata(&self) -> Option<&Metadata> {
        self.handshake.as_ref().map(|handshake| &handshake.metadata)
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.address {
            Some(address) if Endpoint::from(address) != self.endpoint => {
                write!(f, "{address} on {}", self.endpoint)
            }
            _ => self.endpoint.fmt(f),
        }
    }
}
