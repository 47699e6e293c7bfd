//! What the targets share with each other and with the seed generator.

mod connection;
pub mod json;
mod side;

pub use connection::{Roles, Setup, connection, curve, null, plain};
pub use side::{Outcome, Side};
