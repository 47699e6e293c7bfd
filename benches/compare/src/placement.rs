//! How far apart the two cores are.
//!
//! A host moves a virtual machine's cores every few seconds, onto a shared cache and off it again,
//! and that can halve the rate of any implementation. Only runs under like placements are compared.

use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

/// The time that a cache line takes from one core to the other and back.
#[derive(Clone, Copy)]
pub struct Placement(pub Duration);

const THIS_THREAD: Pid = Pid::from_raw(0);
const BATCHES: u32 = 15;
const BATCH: u32 = 200;

impl Placement {
    pub fn now() -> Result<Self> {
        let allowed = sched_getaffinity(THIS_THREAD)?;
        let mut cores = (0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true));
        let (Some(first), Some(second)) = (cores.next(), cores.next()) else {
            bail!("the comparison needs two cores");
        };
        let ball = AtomicU32::new(0);
        let times = thread::scope(|scope| {
            scope.spawn(|| rally(&ball, 1, second));
            scope.spawn(|| rally(&ball, 0, first)).join()
        });
        let mut times = times.map_err(|_| anyhow!("could not pin a thread to its core"))?;
        times.sort_unstable();
        Ok(Self(times[times.len() / 2] / BATCH))
    }

    pub fn is_like(self, other: Self) -> bool {
        self.0 < 2 * other.0 && other.0 < 2 * self.0
    }
}

/// Returns the ball whenever it is `player`'s turn, and times each batch of returns.
fn rally(ball: &AtomicU32, player: u32, core: usize) -> Vec<Duration> {
    let mut cores = CpuSet::new();
    let pinned = cores.set(core).and_then(|()| sched_setaffinity(THIS_THREAD, &cores));
    let time_batch = |_| {
        let start = Instant::now();
        for _ in 0..BATCH {
            while ball.load(Ordering::Relaxed) != player {}
            ball.store(1 - player, Ordering::Relaxed);
        }
        start.elapsed()
    };
    let times = (0..BATCHES).map(time_batch).collect();
    // Only now, so that the other player is not left waiting.
    pinned.expect("an allowed core");
    times
}
