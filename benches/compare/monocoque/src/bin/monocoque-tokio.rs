//! monocoque on tokio.

fn main() -> anyhow::Result<()> {
    harness::main(&[("monocoque/tokio", monocoque_peer::run)])
}
