use std::io;
use std::time::Duration;

/// Any error, as a [`Parser`](crate::Parser) returns it.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a source or a sink failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The options make no sense together.
    #[error("{0}")]
    Options(&'static str),
    /// The socket failed, for example to bind.
    #[error(transparent)]
    Socket(#[from] zmtp_mio::Error),
    /// This event cannot be sent, or this payload does not parse. Later ones may well.
    #[error(transparent)]
    Rejected(BoxError),
    /// Too few subscribers came in time.
    #[error("timed out after {waited:?} with {found} of {wanted} peer(s) ready")]
    NoSubscribers {
        /// How many there were.
        found: usize,
        /// How many were waited for.
        wanted: usize,
        /// For how long.
        waited: Duration,
    },
    /// The time ran out before a source had reached any of its endpoints.
    #[error("timed out after {waited:?}, and never connected to {last_try}")]
    NeverConnected {
        /// The endpoint that was tried last, and why that failed.
        last_try: String,
        /// For how long it tried.
        waited: Duration,
    },
    /// Messages stopped coming before the count was reached.
    #[error("timed out after {waited:?} with no message, {missing} event(s) short of the count")]
    TooFewEvents {
        /// How many more were wanted.
        missing: u64,
        /// How long no message came for.
        waited: Duration,
    },
    /// The sink has been stopped, and did not take the event.
    #[error("stopped")]
    Stopped,
    /// The input could not be read.
    #[error("cannot read the input: {0}")]
    Read(io::Error),
    /// The output could not be written.
    #[error("cannot write the output: {0}")]
    Write(io::Error),
}

impl Error {
    #[cold]
    pub(crate) fn rejected(reason: impl Into<BoxError>) -> Self {
        Self::Rejected(reason.into())
    }
}
