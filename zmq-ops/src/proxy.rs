use std::time::Duration;

use zmtp_mio::{Options, XPub, XSub};

use crate::link::{SETTLE, own_context, parse_endpoint};
use crate::{Error, Stop, Totals};

/// Forwards from the publishers that connect to `front` to the subscribers that connect to `back`,
/// until `stop` is stopped. Both sockets get `options`.
///
/// What is on its way when the last subscriber leaves waits for the next.
pub fn proxy(front: &str, back: &str, options: Options, stop: &Stop) -> Result<Totals, Error> {
    let endpoints = [parse_endpoint(front)?, parse_endpoint(back)?];
    let context = own_context(&[front, back])?;
    let mut front = context.socket_with::<XSub>(options.clone())?;
    let mut back = context.socket_with::<XPub>(options.hold_for_subscribers(SETTLE))?;
    let _watch = stop.interrupt(&front);
    front.bind(&endpoints[0])?;
    back.bind(&endpoints[1])?;

    zmtp_mio::proxy(&mut front, &mut back, None)?;
    // These were taken from the publishers, and will reach nobody.
    let unread = Totals::of_closed(front.close())?.unread;
    let patience = if back.subscribers() == 0 { SETTLE } else { Duration::MAX };
    let totals = Totals::of_closed(back.close_timeout(patience))?;
    Ok(Totals { dropped: totals.dropped + unread, unread: 0, ..totals })
}
