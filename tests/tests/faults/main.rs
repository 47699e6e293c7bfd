//! Dead links, slow and frozen peers, restarts, floods and shutdowns, against ourselves and libzmq.
//!
//! Each case runs in a process of its own, under a cap on memory and time, so that it can count its
//! allocations, descriptors and wake-ups. The same program also plays the peers that are killed and
//! frozen. The cases read `/proc` and use all of 127.0.0.0/8, so they need Linux.

#[macro_use]
mod suite;

mod bulk;
mod closing;
mod costs;
mod cuts;
mod delivery;
mod frozen;
mod gauges;
mod heartbeats;
mod idle;
mod ipc;
mod joining;
mod ledger;
mod limits;
mod logging;
mod neighbours;
mod restarts;
mod routing_ids;
mod servers;
mod signals;
mod slow;

use suite::Suite;

fn main() -> std::process::ExitCode {
    let mut suite = Suite::default();
    // Those that take longest start first.
    for add_cases in [
        slow::cases,
        bulk::cases,
        ledger::cases,
        idle::cases,
        heartbeats::cases,
        limits::cases,
        costs::cases,
        closing::cases,
        delivery::cases,
        frozen::cases,
        servers::cases,
        neighbours::cases,
        routing_ids::cases,
        restarts::cases,
        joining::cases,
        cuts::cases,
        ipc::cases,
        signals::cases,
        logging::cases,
    ] {
        add_cases(&mut suite);
    }
    suite.main()
}
