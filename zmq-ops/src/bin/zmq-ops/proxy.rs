//! `zmq-ops proxy`.

use std::time::Duration;

use zmq_ops::zmtp_mio::{self, XPub, XSub};
use zmq_ops::{Context, Totals};

use crate::failure::Failure;
use crate::{Summary, args, on_signal};

/// As for a sink: a returning subscriber's prefixes have this long to arrive.
const SETTLE: Duration = Duration::from_millis(20);

pub(crate) fn run(args: &args::Proxy, summary: &mut Option<Summary>) -> Result<(), Failure> {
    let (context, options) = (Context::new()?, args.security.options()?);
    let mut front = context.socket_with::<XSub>(options.clone())?;
    // What is on its way when the last subscriber leaves waits for the next.
    let mut back = context.socket_with::<XPub>(options.hold_for_subscribers(SETTLE))?;
    let interrupter = front.interrupter();
    on_signal(move || interrupter.interrupt())?;
    front.bind(&args.front)?;
    back.bind(&args.back)?;

    zmtp_mio::proxy(&mut front, &mut back, None)?;
    let unread = Totals::of_closed(front.close())?.unread;
    let patience = if back.subscribers() == 0 { SETTLE } else { Duration::MAX };
    let mut totals = Totals::of_closed(back.close_timeout(patience))?;
    // These were taken from the publishers, and will reach nobody.
    (totals.dropped, totals.unread) = (totals.dropped + unread, 0);
    *summary = Some(Summary { moved: "message(s) forwarded", totals });
    Ok(())
}
