//! What a row of the table asks of an implementation.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// One workload with its parameters.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Work {
    pub pattern: Pattern,
    pub sizes: Sizes,
    pub transport: Transport,
    pub security: Security,
    pub calls: Calls,
}

/// Who sends to whom, and at what pace.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Pattern {
    /// PUSH to PULL.
    Pipeline,
    /// This many PUSH sockets to one PULL.
    FanIn(usize),
    /// PUSH to PULL through a PULL/PUSH proxy.
    Proxied,
    /// PUB to this many SUB sockets that want everything.
    FanOut(usize),
    /// PUB to SUB, with a topic frame before each body.
    Topic,
    /// PUB to a SUB with this many prefixes. One message in 100 matches.
    Prefixes(usize),
    /// DEALER to a ROUTER that echoes, with many requests in flight.
    Pipelined,
    /// REQ to a REP that echoes, starting a request at most once in each `period`.
    RoundTrip { period: Duration },
    /// PUSH to PULL, `burst` messages in each `period`. The last of each burst is timed.
    Delay { burst: usize, period: Duration },
}

impl Pattern {
    /// Whether single messages are timed, rather than a stream counted.
    pub fn is_timed(self) -> bool {
        matches!(self, Self::RoundTrip { .. } | Self::Delay { .. })
    }
}

/// The sizes of the message bodies, in bytes. The least is 16.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub enum Sizes {
    Fixed(usize),
    /// Shuffled, and spread evenly on a logarithmic scale between the two.
    Mixed(usize, usize),
}

impl Sizes {
    /// The size of the largest body.
    pub fn largest(self) -> usize {
        let (Self::Fixed(size) | Self::Mixed(_, size)) = self;
        size
    }

    /// The size at `fraction` (0 to 1) of the way from the smallest to the largest.
    pub(crate) fn at(self, fraction: f64) -> usize {
        match self {
            Self::Fixed(size) => size,
            Self::Mixed(low, high) => {
                (low as f64 * (high as f64 / low as f64).powf(fraction)) as usize
            }
        }
    }

    /// The size of the median body.
    pub fn median(self) -> usize {
        self.at(0.5)
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Transport {
    Tcp,
    Ipc,
    Inproc,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Security {
    Null,
    Curve,
}

/// Which calls the application may use.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Calls {
    /// Any. zmtp-mio blocks and lends its messages.
    Any,
    /// Those that return an owned message.
    Owned,
    /// Those that sleep at once when there is nothing to do.
    NoSpin,
    /// Async ones.
    Async,
}
