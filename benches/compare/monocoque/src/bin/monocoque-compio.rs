//! monocoque on compio.

fn main() -> anyhow::Result<()> {
    harness::main(&[("monocoque/compio", monocoque_peer::run)])
}
