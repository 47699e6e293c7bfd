//! What Linux offers beyond the portable calls, and what stands in for it elsewhere.

use std::sync::atomic::{Ordering, compiler_fence, fence};

#[cfg(unix)]
pub(crate) use os::abstract_address;
pub(crate) use os::{SEND_FLAGS, SHORT_READ_DRAINS, unacknowledged};

/// Whether this TCP connection's congestion control is BBR.
pub(crate) fn uses_bbr(_socket: socket2::SockRef<'_>) -> bool {
    #[cfg(target_os = "linux")]
    return _socket.tcp_congestion().is_ok_and(|name| name.starts_with(b"bbr"));
    #[cfg(not(target_os = "linux"))]
    return false;
}

/// A pair of fences: [`light`](Self::light) for the thread that passes often, and
/// [`heavy`](Self::heavy) for the one that passes rarely. Together they order as two `SeqCst` fences.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Barrier {
    /// The heavy side has the kernel run a fence on every thread, so the light side needs none.
    Asymmetric,
    Fences,
}

impl Barrier {
    pub(crate) fn best() -> Self {
        if os::register_membarrier() { Self::Asymmetric } else { Self::Fences }
    }

    #[inline(always)]
    pub(crate) fn light(self) {
        match self {
            Self::Asymmetric => compiler_fence(Ordering::SeqCst),
            Self::Fences => fence(Ordering::SeqCst),
        }
    }

    /// Returns false if the kernel refused, as it may under a seccomp filter installed later.
    pub(crate) fn heavy(self) -> bool {
        fence(Ordering::SeqCst);
        self == Self::Fences || os::membarrier()
    }
}

#[cfg(any(target_os = "linux", target_os = "android"))]
mod os {
    use std::{io, os::unix::net::SocketAddr};

    #[cfg(target_os = "android")]
    use std::os::android::net::SocketAddrExt;
    #[cfg(target_os = "linux")]
    use std::os::linux::net::SocketAddrExt;

    use rustix::thread::MembarrierCommand;

    pub(crate) use crate::unchecked::send_queue::unacknowledged;

    /// A library cannot assume that its process ignores SIGPIPE.
    pub(crate) const SEND_FLAGS: i32 = libc::MSG_NOSIGNAL;

    /// mio promises another event only after `WouldBlock`, but epoll(7) also does after a read from
    /// a stream that returned less than it asked for. That saves a system call for each message.
    pub(crate) const SHORT_READ_DRAINS: bool = true;

    pub(crate) fn abstract_address(name: &str) -> io::Result<SocketAddr> {
        SocketAddr::from_abstract_name(name)
    }

    pub(super) fn register_membarrier() -> bool {
        rustix::thread::membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok()
    }

    pub(super) fn membarrier() -> bool {
        rustix::thread::membarrier(MembarrierCommand::PrivateExpedited).is_ok()
    }
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
mod os {
    pub(crate) const SEND_FLAGS: i32 = 0;
    pub(crate) const SHORT_READ_DRAINS: bool = false;

    #[cfg(unix)]
    pub(crate) fn abstract_address(_: &str) -> std::io::Result<std::os::unix::net::SocketAddr> {
        Err(std::io::Error::new(std::io::ErrorKind::Unsupported, "abstract names need Linux"))
    }

    pub(crate) fn unacknowledged(_: socket2::SockRef<'_>) -> usize {
        0
    }

    pub(super) fn register_membarrier() -> bool {
        false
    }

    pub(super) fn membarrier() -> bool {
        false
    }
}
