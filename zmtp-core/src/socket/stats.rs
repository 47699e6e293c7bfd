/// A socket's counts, in whole messages unless they say bytes.
///
/// Each of the `copies` is `queued`, `written`, `dropped`, `unmatched` or, by a sender, `conflated`.
/// ZMTP has no acknowledgements, so a written one is still lost if its connection breaks; that is
/// reported as [`Event::Disconnected`](super::Event::Disconnected).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Accepted by send calls.
    pub sent: u64,
    /// The same, but counted once for each recipient where a message has several.
    pub copies: u64,
    /// The copies that are waiting to be written.
    pub queued: u64,
    /// The copies that the system has taken whole.
    pub written: u64,
    /// Returned by receive calls.
    pub received: u64,
    /// Never written to a peer that should have had them, because it was full or left. A message
    /// counts once for each such peer.
    pub dropped: u64,
    /// At least this many bytes were written to connections that then broke or were given up, and
    /// may not have arrived. One where the amount is unknown counts as 1.
    pub unconfirmed_bytes: usize,
    /// Published when nobody had a matching subscription, or kept for a subscriber that did not
    /// come back.
    pub unmatched: u64,
    /// Arrived and were never returned: unread at close, no longer subscribed to, a late reply, or
    /// a request without an envelope.
    pub discarded: u64,
    /// Replaced by a newer message under the `conflate` option.
    pub conflated: u64,
    /// The bytes waiting to be written.
    pub queued_bytes: usize,
    /// The peers that have finished their handshake.
    pub peers: usize,
}
