//! JSON that is checked and passed on, never rebuilt, so that key order, `1.50` and escapes
//! survive.

mod quoting;
mod scan;
mod special;
pub(crate) mod view;
pub(crate) mod write;

pub(crate) use quoting::{Nesting, Quoting};
pub use scan::{JsonError, MAX_DEPTH};
pub(crate) use scan::{Scanner, is_space, skip_space};
pub(crate) use special::plain_len;
pub(crate) use view::Json;

/// The byte-order mark, as UTF-8.
pub(crate) const BOM: &[u8] = "\u{feff}".as_bytes();
