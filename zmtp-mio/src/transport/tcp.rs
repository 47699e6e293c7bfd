use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
    time::Duration,
};

use mio::net::{TcpListener, TcpStream};
use socket2::{Domain, SockRef, Socket, TcpKeepalive, Type};
use zmtp_core::socket::Host;

/// The system cuts this to its own maximum.
const BACKLOG: i32 = 4096;

/// Linux accepts no longer keepalive time, in seconds.
const MAX_KEEPALIVE: u64 = 32_767;

pub(super) fn bind(host: &Host, port: u16) -> io::Result<(TcpListener, SocketAddr)> {
    let listener = match host {
        Host::Ip(ip) => listen((*ip, port).into()),
        Host::Any => match listen((Ipv6Addr::UNSPECIFIED, port).into()) {
            Err(error) if error.kind() != io::ErrorKind::AddrInUse => {
                listen((Ipv4Addr::UNSPECIFIED, port).into())
            }
            dual_stack => dual_stack,
        },
        Host::Name(name) => listen(local_address(name, port)?),
    }?;
    let mut address = listener.local_addr()?;
    if *host == Host::Any {
        // Peers without IPv6, as libzmq is by default, can connect to this form too.
        address.set_ip(Ipv4Addr::UNSPECIFIED.into());
    }
    Ok((listener, address))
}

/// The address of an interface or a host, by preference the IPv4 one that libzmq would connect to.
fn local_address(name: &str, port: u16) -> io::Result<SocketAddr> {
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    let named = interfaces.iter().filter(|interface| interface.name == name);
    let mut addresses: Vec<SocketAddr> =
        named.map(|interface| (interface.ip(), port).into()).collect();
    if addresses.is_empty() {
        addresses = resolve(name, port)?;
    }
    addresses
        .into_iter()
        .min_by_key(SocketAddr::is_ipv6)
        .ok_or_else(|| io::ErrorKind::AddrNotAvailable.into())
}

/// Asks the system's resolver, which may block for seconds.
pub(crate) fn resolve(name: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    Ok((name, port).to_socket_addrs()?.collect())
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    // On Windows this option would let another process take over a live port.
    socket.set_reuse_address(cfg!(unix))?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(TcpListener::from_std(socket.into()))
}

pub(super) fn is_connected(stream: &TcpStream) -> io::Result<bool> {
    match stream.peer_addr() {
        // Dialling a local port that nobody listens on can end with the socket joined to itself.
        Ok(peer) if peer == stream.local_addr()? => {
            SockRef::from(stream).set_linger(Some(Duration::ZERO))?;
            Err(io::ErrorKind::ConnectionRefused.into())
        }
        Ok(_) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::NotConnected => Ok(false),
        Err(error) => Err(error),
    }
}

pub(super) fn prepare(stream: &TcpStream, keepalive: Duration) -> io::Result<SocketAddr> {
    stream.set_nodelay(true)?;
    if keepalive != Duration::MAX {
        // Half the time is quiet, and the other half takes three probes.
        let part = |divisor: u64| {
            Duration::from_secs((keepalive.as_secs() / divisor).clamp(1, MAX_KEEPALIVE))
        };
        let probes = TcpKeepalive::new().with_time(part(2)).with_interval(part(6)).with_retries(3);
        SockRef::from(stream).set_tcp_keepalive(&probes)?;
    }
    let mut peer = stream.peer_addr()?;
    peer.set_ip(peer.ip().to_canonical());
    Ok(peer)
}
