//! A whole connection under CURVE, in either role.
#![no_main]

use std::sync::LazyLock;

static ROLES: LazyLock<zmtp_fuzz::Roles> = LazyLock::new(zmtp_fuzz::curve);

libfuzzer_sys::fuzz_target!(|input: &[u8]| zmtp_fuzz::connection(&ROLES, input));
