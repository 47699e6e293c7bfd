//! Tests of the real command, with libzmq at the other end, and of the library under it.

mod delivery;
mod files;
mod harness;
mod library;
mod parsers;
mod receive;
mod run;
mod security;
mod send;
mod templates;
mod usage;
