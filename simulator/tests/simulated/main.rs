//! The socket's rules, on a clock that costs nothing to wait for.

mod scripts;
