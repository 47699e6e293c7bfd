use std::{
    fmt,
    net::{IpAddr, SocketAddr},
    str::FromStr,
};

/// `sun_path` holds 108 bytes on Linux, one of them a zero.
const MAX_IPC_NAME: usize = 107;

/// Where a socket binds or connects.
///
/// | Form | Meaning |
/// |---|---|
/// | `tcp://127.0.0.1:5555`, `tcp://[::1]:5555` | an address and a port |
/// | `tcp://example.com:5555` | a host name; to bind, also an interface such as `eth0` |
/// | `tcp://*:5555` | bind on every address, IPv4 and IPv6 |
/// | `tcp://127.0.0.1:*` | bind on a free port; `0` means the same |
/// | `ipc:///run/app.sock` | a Unix socket |
/// | `ipc://@name` | a Unix socket in Linux's abstract namespace |
/// | `ipc://*` | bind on a new file in the temporary directory |
/// | `inproc://name` | another socket of the same context |
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Endpoint(Address);

/// The parts of an [`Endpoint`], for a driver to bind or connect to.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Address {
    /// A host and a port, of which 0 stands for any.
    Tcp(Host, u16),
    /// A Unix socket.
    Ipc(IpcName),
    /// A name within one context.
    Inproc(Box<str>),
}

/// The host of a `tcp://` endpoint.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Host {
    /// Every local address.
    Any,
    /// One address.
    Ip(IpAddr),
    /// A host name, an interface, or an IPv6 address with a zone.
    Name(Box<str>),
}

/// The name of an `ipc://` endpoint.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum IpcName {
    /// A new file, for the driver to name.
    Any,
    /// A file.
    Path(Box<str>),
    /// A name in Linux's abstract namespace.
    Abstract(Box<str>),
}

/// Why text is not an [`Endpoint`], or an endpoint does not suit a call.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("bad endpoint {text:?}: {fault}")]
pub struct EndpointError {
    text: String,
    fault: Fault,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
enum Fault {
    #[error("it must start with tcp://, ipc:// or inproc://")]
    Transport,
    #[error("it must end with a colon and a port from 0 to 65535, or *")]
    Port,
    #[error("the host must be an IP address, a name or *")]
    Host,
    #[error("choosing the source address is not supported")]
    SourceAddress,
    #[error("the name is empty or has a control character")]
    Name,
    #[error("an ipc name has at most {MAX_IPC_NAME} bytes")]
    IpcNameTooLong,
    #[error("* and port 0 are only for binding; name the host and port to connect to")]
    Wildcard,
}

impl Endpoint {
    /// Its parts.
    pub fn address(&self) -> &Address {
        &self.0
    }

    /// The port of a `tcp://` endpoint, unless it is a wildcard.
    pub fn port(&self) -> Option<u16> {
        match self.0 {
            Address::Tcp(_, port @ 1..) => Some(port),
            _ => None,
        }
    }

    pub(crate) fn check_connectable(&self) -> Result<(), EndpointError> {
        match self.0 {
            Address::Tcp(Host::Any, _) | Address::Tcp(_, 0) | Address::Ipc(IpcName::Any) => {
                Err(EndpointError { text: self.to_string(), fault: Fault::Wildcard })
            }
            _ => Ok(()),
        }
    }
}

impl FromStr for Endpoint {
    type Err = EndpointError;

    fn from_str(text: &str) -> Result<Self, EndpointError> {
        let address = match text.split_once("://") {
            Some(("tcp", rest)) => parse_tcp(rest),
            Some(("ipc", rest)) => parse_ipc(rest).map(Address::Ipc),
            Some(("inproc", rest)) => parse_name(rest).map(Address::Inproc),
            _ => Err(Fault::Transport),
        };
        address.map(Self).map_err(|fault| EndpointError { text: text.to_owned(), fault })
    }
}

fn parse_tcp(text: &str) -> Result<Address, Fault> {
    if text.contains(';') {
        return Err(Fault::SourceAddress);
    }
    let (host, port) = text.rsplit_once(':').ok_or(Fault::Port)?;
    let port = match port {
        "*" => 0,
        _ if port.starts_with('+') => return Err(Fault::Port),
        _ => port.parse().map_err(|_| Fault::Port)?,
    };
    let host = host.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')).unwrap_or(host);
    let is_name = |name: &str| {
        !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._".contains(&b))
    };
    // The resolver understands an IPv6 address with a zone, which `IpAddr` does not.
    let has_zone = host
        .split_once('%')
        .is_some_and(|(ip, zone)| ip.parse::<std::net::Ipv6Addr>().is_ok() && is_name(zone));
    let host = match host.parse() {
        Ok(ip) => Host::Ip(ip),
        Err(_) if host == "*" => Host::Any,
        Err(_) if is_name(host) || has_zone => Host::Name(host.into()),
        Err(_) => return Err(Fault::Host),
    };
    Ok(Address::Tcp(host, port))
}

fn parse_ipc(text: &str) -> Result<IpcName, Fault> {
    match text.strip_prefix('@') {
        name if name.unwrap_or(text).len() > MAX_IPC_NAME => Err(Fault::IpcNameTooLong),
        Some(name) => parse_name(name).map(IpcName::Abstract),
        None if text == "*" => Ok(IpcName::Any),
        None => parse_name(text).map(IpcName::Path),
    }
}

fn parse_name(text: &str) -> Result<Box<str>, Fault> {
    if text.is_empty() || text.contains(char::is_control) {
        return Err(Fault::Name);
    }
    Ok(text.into())
}

impl From<Address> for Endpoint {
    fn from(address: Address) -> Self {
        Self(address)
    }
}

impl From<SocketAddr> for Endpoint {
    fn from(address: SocketAddr) -> Self {
        let host = match address {
            SocketAddr::V6(v6) if v6.scope_id() != 0 => {
                Host::Name(format!("{}%{}", v6.ip(), v6.scope_id()).into())
            }
            _ => Host::Ip(address.ip()),
        };
        Self(Address::Tcp(host, address.port()))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Address::Tcp(host, port) => {
                match host {
                    Host::Any => write!(f, "tcp://*"),
                    Host::Ip(IpAddr::V4(ip)) => write!(f, "tcp://{ip}"),
                    Host::Ip(IpAddr::V6(ip)) => write!(f, "tcp://[{ip}]"),
                    Host::Name(name) if name.contains(':') => write!(f, "tcp://[{name}]"),
                    Host::Name(name) => write!(f, "tcp://{name}"),
                }?;
                if *port == 0 { write!(f, ":*") } else { write!(f, ":{port}") }
            }
            Address::Ipc(IpcName::Any) => write!(f, "ipc://*"),
            Address::Ipc(IpcName::Path(path)) => write!(f, "ipc://{path}"),
            Address::Ipc(IpcName::Abstract(name)) => write!(f, "ipc://@{name}"),
            Address::Inproc(name) => write!(f, "inproc://{name}"),
        }
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Endpoint({self})")
    }
}

/// An [`Endpoint`], its text, or a TCP address.
pub trait ToEndpoint {
    /// Parses or clones.
    fn to_endpoint(&self) -> Result<Endpoint, EndpointError>;
}

impl ToEndpoint for Endpoint {
    fn to_endpoint(&self) -> Result<Endpoint, EndpointError> {
        Ok(self.clone())
    }
}

impl ToEndpoint for str {
    fn to_endpoint(&self) -> Result<Endpoint, EndpointError> {
        self.parse()
    }
}

impl ToEndpoint for String {
    fn to_endpoint(&self) -> Result<Endpoint, EndpointError> {
        self.parse()
    }
}

impl ToEndpoint for SocketAddr {
    fn to_endpoint(&self) -> Result<Endpoint, EndpointError> {
        Ok((*self).into())
    }
}

impl<T: ToEndpoint + ?Sized> ToEndpoint for &T {
    fn to_endpoint(&self) -> Result<Endpoint, EndpointError> {
        T::to_endpoint(self)
    }
}
