//! zmtp-mio with default options: one `send` a message, and never a flush.

mod awaited;
mod blocking;

use std::time::Duration;

use anyhow::Result;
use harness::{CLIENT_KEYS, Calls, Job, Link, SERVER_KEYS, Side};
use zmtp_mio::keys::SecretKey;
use zmtp_mio::kind::Kind;
use zmtp_mio::{Admit, Context, Mode, Options, Security, Socket};

fn main() -> Result<()> {
    harness::main(&[("zmtp-mio/defaults", run)])
}

fn run(job: &Job) -> Result<()> {
    match job.work.calls {
        Calls::Async => job.run(awaited::Awaited::new(Context::new()?)?),
        Calls::Owned => job.run(blocking::Owning(Context::new()?)),
        Calls::Any | Calls::NoSpin => job.run(blocking::Lending(Context::new()?)),
    }
}

/// The defaults, but for what the row itself is about.
fn options(link: Link<'_>) -> Options {
    let options = match link.work.calls {
        Calls::NoSpin => Options::new().spin(Duration::ZERO),
        _ => Options::new(),
    };
    match (link.work.security, link.side) {
        (harness::Security::Null, _) => options,
        (harness::Security::Curve, Side::Bind) => options.security(Security::curve_server(
            SecretKey::from_bytes(&SERVER_KEYS.secret),
            Admit::any(),
        )),
        (harness::Security::Curve, Side::Connect) => options.security(Security::curve_client(
            SecretKey::from_bytes(&CLIENT_KEYS.secret),
            SERVER_KEYS.public.into(),
        )),
    }
}

fn attach<T: Kind, M: Mode>(mut socket: Socket<T, M>, link: Link<'_>) -> Result<Socket<T, M>> {
    match link.side {
        Side::Bind => socket.bind(link.endpoint).map(|_| link.listening())?,
        Side::Connect => socket.connect(link.endpoint)?,
    }
    Ok(socket)
}
