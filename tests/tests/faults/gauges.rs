//! What this process uses. Memory is that of the Rust heap, so libzmq's and the kernel's are left out.

use std::{alloc::System, fs, time::Duration};

use cap::Cap;
use rustix::time::{ClockId, clock_gettime};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static HEAP: Cap<&StatsAlloc<System>> = Cap::new(&INSTRUMENTED_SYSTEM, usize::MAX);

/// From now on, the process aborts if it takes `more` bytes beyond those that it has.
pub(crate) fn cap_memory(more: usize) {
    HEAP.set_limit(memory() + more).unwrap();
}

pub(crate) fn memory() -> usize {
    HEAP.allocated()
}

pub(crate) fn allocations() -> usize {
    let stats = INSTRUMENTED_SYSTEM.stats();
    stats.allocations + stats.reallocations
}

/// All the bytes ever allocated, freed or not.
pub(crate) fn bytes_allocated() -> usize {
    HEAP.total_allocated()
}

pub(crate) fn descriptors() -> usize {
    fs::read_dir("/proc/self/fd").unwrap().count()
}

pub(crate) fn threads() -> usize {
    fs::read_dir("/proc/self/task").unwrap().count()
}

pub(crate) fn cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap()
}

/// How often the threads other than the main one have left a CPU.
pub(crate) fn switches() -> usize {
    let main = std::process::id().to_string();
    let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
    let statuses: String = threads
        .filter(|thread| thread.file_name() != *main)
        .map(|thread| fs::read_to_string(thread.path().join("status")).unwrap())
        .collect();
    let counts = statuses.lines().filter_map(|line| line.split_once("ctxt_switches:"));
    counts.map(|(_, count)| count.trim().parse::<usize>().unwrap()).sum()
}
