use std::{fmt, net::SocketAddr};

use zmtp_core::{PeerInfo, SocketType, pattern::RoutingId, wire::Metadata};

use crate::Endpoint;

/// The other end of one connection. What its handshake tells is absent until that is done.
#[derive(Debug, Clone)]
pub struct Peer {
    pub(crate) endpoint: Endpoint,
    pub(crate) address: Option<SocketAddr>,
    pub(crate) user_id: Option<String>,
    pub(crate) routing_id: Option<RoutingId>,
    pub(crate) handshake: Option<PeerInfo>,
}

impl Peer {
    /// The endpoint that our socket bound, or connected to.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Its address, over TCP.
    pub fn address(&self) -> Option<SocketAddr> {
        self.address
    }

    /// Who our [`Admit`](crate::Admit) rule took it to be.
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
