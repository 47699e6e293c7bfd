//! The rules of the socket types (RFC 28 to 31) that need no network.

mod envelope;
mod routing;
mod socket_type;
mod subscribers;
mod subscription;

pub use envelope::{Envelope, Requests};
pub use routing::{InvalidRoutingId, RoutingId, RoutingTable};
pub use socket_type::{Distribution, SocketType};
pub use subscribers::{Audience, Change, Subscribers, Verbosity};
pub use subscription::{Subscription, Subscriptions};
