//! The size of the kernel's send queue, for which no safe wrapper exists.
//!
//! A socket turns writable only after a third of its buffer has drained, which is over a megabyte.
//! By that sign alone a reader that takes 100 KB a second looks frozen.

use std::os::fd::AsRawFd;

/// The bytes that were written to `socket` and that its peer has not yet taken (`SIOCOUTQ`, in
/// tcp(7) and unix(7)). For a Unix socket the figure includes the kernel's own overhead.
pub(crate) fn unacknowledged(socket: socket2::SockRef<'_>) -> usize {
    let mut bytes: libc::c_int = 0;
    // SAFETY: the descriptor is borrowed, so it is open. This request, whose other name is SIOCOUTQ,
    // writes one `int` through the pointer and keeps nothing.
    unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut bytes) };
    // A failure leaves it at 0.
    usize::try_from(bytes).unwrap_or(0)
}
