//! Whole sockets in the simulator. `SHOW_STEPS=1` prints the script that an input stands for.
#![no_main]

use std::sync::LazyLock;

use zmtp_simulator::{STEP_BYTES, play};

/// Longer scripts only slow the search.
const MOST_STEPS: usize = 250;

static SHOWS_STEPS: LazyLock<bool> = LazyLock::new(|| std::env::var_os("SHOW_STEPS").is_some());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    play(&input[..input.len().min(MOST_STEPS * STEP_BYTES)], |step| {
        if *SHOWS_STEPS {
            println!("{step:?}");
        }
    });
});
