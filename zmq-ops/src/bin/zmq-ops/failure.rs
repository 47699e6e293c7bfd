//! Errors as the user sees them, with what to do about them.

use std::fmt::Display;
use std::io::ErrorKind;
use std::path::Path;

use zmq_ops::Error;
use zmq_ops::zmtp_mio::Error::{Bind, Endpoint, PrefixTooLong};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Status {
    Done = 0,
    Failed = 1,
    Usage = 2,
    /// Finished, but records were rejected, did not parse, were dropped or may not have arrived.
    Incomplete = 3,
}

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) status: Status,
    pub(crate) message: String,
}

impl Failure {
    pub(crate) fn failed(message: impl Display) -> Self {
        Self { status: Status::Failed, message: message.to_string() }
    }

    pub(crate) fn usage(message: impl Display) -> Self {
        Self { status: Status::Usage, message: message.to_string() }
    }

    pub(crate) fn unreadable(path: &Path, why: impl Display) -> Self {
        Self::failed(format!("cannot read {}: {why}", path.display()))
    }
}

/// The reader of the output has seen enough, as `head` has, which is no failure.
pub(crate) fn is_closed_pipe(error: &Error) -> bool {
    matches!(error, Error::Write(error) if error.kind() == ErrorKind::BrokenPipe)
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match &error {
            Error::Options(_) | Error::Socket(Endpoint(_) | PrefixTooLong) => Self::usage(error),
            Error::Socket(Bind { source, .. }) => {
                Self::failed(format!("{error}: {source}{}", bind_advice(source.kind())))
            }
            Error::NoSubscribers { .. } | Error::NeverConnected { .. } => Self::failed(format!(
                "{error}; check the other side's endpoint and mode, or allow a longer --timeout"
            )),
            _ => Self::failed(error),
        }
    }
}

fn bind_advice(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::AddrInUse => "; choose another, or connect to it with `from` or `to`",
        ErrorKind::AddrNotAvailable => {
            "; bind an address of this machine, or connect with `from` or `to`"
        }
        ErrorKind::PermissionDenied => "; choose a port from 1024 up, or a path that you may write",
        _ => "",
    }
}
