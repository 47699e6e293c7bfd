//! The byte formats of RFC 23 and RFC 37. Parsers borrow from their input, and emitters append to a
//! buffer of the caller's.

mod command;
pub mod frame;
mod greeting;
mod metadata;

pub use command::Command;
pub(crate) use command::{put_command, short_string};
pub use greeting::{Greeting, Version};
pub use metadata::Metadata;

type Parsed<'a, T> = nom::IResult<&'a [u8], T, ()>;
