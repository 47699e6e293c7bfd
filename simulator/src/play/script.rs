//! Turns any bytes into a setting and a sequence of steps.

use std::time::Duration;

use zmtp_core::socket::{IfFull, Medium};

use crate::{Buffers, Writing, ms};

/// The bytes that make one step. The first three steps' worth make the [`Setup`].
pub const STEP_BYTES: usize = 4;
pub(super) const SETUP_BYTES: usize = 3 * STEP_BYTES;

/// On both sides of the short frame, the inline message, a shared run, a gathered write and a read.
const SIZES: [usize; 16] =
    [8, 8, 9, 20, 60, 112, 113, 255, 256, 300, 700, 1000, 3000, 33_000, 50_000, 140_000];

fn pick<T: Copy>(byte: u8, options: &[T]) -> T {
    options[usize::from(byte) % options.len()]
}

/// The socket in the middle, and what its three peers are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    PushToPulls,
    PullFromPushes,
    PubToSubs,
    SubFromPubs,
    ReqToReps,
    RepFromClients,
    RouterFromClients,
    Pair,
    Dealers,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Weather {
    /// The network only delays and splits, and readers are only slow. Nothing may be lost.
    Fair,
    /// Anything may happen. Whatever is lost must be counted.
    Rough,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Security {
    Null,
    Plain,
    Curve,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Setup {
    pub(super) shape: Shape,
    pub(super) weather: Weather,
    pub(super) buffers: Buffers,
    pub(super) queue_limit: usize,
    pub(super) security: Security,
    pub(super) has_proxy: bool,
    pub(super) if_full: IfFull,
    /// The middle socket's first.
    pub(super) quirks: [Quirks; 4],
}

/// What sets one socket apart from the defaults, where that applies to its type.
#[derive(Debug, Clone, Copy)]
pub(super) struct Quirks(u8);

impl Quirks {
    /// A peer binds, and the middle socket connects to it.
    pub(super) fn binds(self) -> bool {
        self.0 & 1 != 0
    }

    pub(super) fn is_foreign(self) -> bool {
        self.0 & 6 == 6
    }

    pub(super) fn has_heartbeats(self) -> bool {
        self.0 & 0x18 == 0x18
    }

    /// XPUB, XSUB, or a DEALER as a client.
    pub(super) fn is_raw(self) -> bool {
        self.0 & 0x20 != 0
    }

    pub(super) fn oddity(self) -> Option<Oddity> {
        let second = self.0 & 2 != 0;
        match self.0 >> 6 {
            2 => Some(if second { Oddity::Drops } else { Oddity::Conflates }),
            3 => Some(if second { Oddity::BindsAndConnects } else { Oddity::SharesName }),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Oddity {
    Drops,
    Conflates,
    SharesName,
    BindsAndConnects,
}

impl Setup {
    pub(super) fn decode(bytes: &[u8; SETUP_BYTES]) -> Self {
        use Shape::*;
        let shapes = [
            PushToPulls,
            PullFromPushes,
            PubToSubs,
            SubFromPubs,
            ReqToReps,
            RepFromClients,
            RouterFromClients,
            Pair,
            Dealers,
        ];
        let medium = pick(bytes[2], &[Medium::Tcp, Medium::Tcp, Medium::Tcp, Medium::Unix]);
        Self {
            shape: pick(bytes[0], &shapes),
            weather: pick(bytes[1], &[Weather::Rough, Weather::Rough, Weather::Fair]),
            buffers: Buffers { medium, size: pick(bytes[3], &[300, 1000, 4096, 65_536, 300_000]) },
            queue_limit: pick(bytes[4], &[1, 200, 1000, 5000, 100_000]),
            security: match bytes[5] % 32 {
                0 => Security::Curve,
                1..8 => Security::Plain,
                _ => Security::Null,
            },
            has_proxy: bytes[6].is_multiple_of(4)
                && matches!(pick(bytes[0], &shapes), PushToPulls | PubToSubs),
            if_full: pick(bytes[7], &[IfFull::HoldBack, IfFull::Reserve, IfFull::Refuse]),
            quirks: [8, 9, 10, 11].map(|at| Quirks(bytes[at])),
        }
    }
}

/// `who` is one of the four sockets, and `which` picks a stream.
#[derive(Debug, Clone, Copy)]
pub(super) enum Step {
    Send { who: usize, count: usize, size: usize, how: Writing },
    Recv { who: usize, count: usize },
    Flush { who: usize },
    Turn { who: usize },
    Deliver { which: usize, bytes: usize },
    Settle,
    Wait(Duration),
    Split(usize),
    Fault(Fault),
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Fault {
    Stall { which: usize, duration: Duration },
    Reset { which: usize },
    FailWrite { which: usize, after: usize },
    Freeze { who: usize, duration: Duration },
    KillAndRestart { who: usize },
    CloseAndRestart { who: usize },
    Abort { who: usize },
    Detach { who: usize, which: usize },
    Attach { who: usize },
    Resubscribe { who: usize, topic: u8 },
    GiveUpRequest { who: usize },
}

impl Step {
    pub(super) fn decode([kind, a, b, c]: [u8; STEP_BYTES]) -> Self {
        // The middle socket has half of the turns.
        let (who, which) = (usize::from(a % 6).saturating_sub(2), usize::from(a));
        let duration = ms(pick(b, &[1, 5, 30, 100, 100, 250, 1000, 2500, 11_000, 15_000]));
        let size = pick(b, &SIZES);
        Self::Fault(match kind % 40 {
            0..12 => {
                let count = pick(c, &[1, 1, 1, 2, 5, 20, 100]).min(200_000 / size);
                let how = pick(
                    c / 7,
                    &[Writing::Queued, Writing::Queued, Writing::Direct, Writing::Patient],
                );
                return Self::Send { who, count, size, how };
            }
            12..17 => return Self::Recv { who, count: pick(b, &[1, 1, 3, 40, 1000]) },
            17 => return Self::Flush { who },
            18..21 => return Self::Turn { who },
            21..23 => return Self::Deliver { which, bytes: pick(b, &[1, 70, 500, usize::MAX]) },
            23..26 => return Self::Settle,
            26..29 => return Self::Wait(duration),
            29 => return Self::Split(pick(b, &[usize::MAX, usize::MAX, 37, 1000])),
            30 => Fault::Stall { which, duration },
            31 => Fault::Reset { which },
            32 => Fault::FailWrite { which, after: size * usize::from(c) / 100 },
            33 => Fault::Freeze { who, duration },
            34 => Fault::KillAndRestart { who },
            35 if c % 4 == 0 => Fault::Abort { who },
            35 => Fault::CloseAndRestart { who },
            36 => Fault::Detach { who, which: b.into() },
            37 => Fault::Attach { who },
            38 => Fault::Resubscribe { who, topic: b },
            _ => Fault::GiveUpRequest { who },
        })
    }
}
