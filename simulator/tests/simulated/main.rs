//! The socket's rules, on a clock that costs nothing to wait for.

mod closing;
mod heartbeats;
mod publishing;
mod reconnecting;
mod requests;
mod scripts;
mod serving;
mod slow_readers;
mod support;
