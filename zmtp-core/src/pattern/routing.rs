use std::{collections::HashMap, fmt, str::FromStr};

use smallvec::SmallVec;

/// The name by which a ROUTER knows a peer: 1 to 255 bytes.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RoutingId(SmallVec<[u8; 16]>);

/// The bytes for a [`RoutingId`] were empty or too long.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("a routing id has 1 to 255 bytes")]
pub struct InvalidRoutingId;

impl RoutingId {
    /// Checks the length of `bytes`.
    pub fn new(bytes: impl AsRef<[u8]>) -> Result<Self, InvalidRoutingId> {
        match bytes.as_ref() {
            bytes if (1..=255).contains(&bytes.len()) => Ok(Self(SmallVec::from_slice(bytes))),
            _ => Err(InvalidRoutingId),
        }
    }
}

// The derived clone copies byte by byte, and a ROUTER clones an id for each owned message.
impl Clone for RoutingId {
    #[inline]
    fn clone(&self) -> Self {
        Self(SmallVec::from_slice(&self.0))
    }
}

impl AsRef<[u8]> for RoutingId {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl std::borrow::Borrow<[u8]> for RoutingId {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl PartialEq<&str> for RoutingId {
    fn eq(&self, text: &&str) -> bool {
        self.0[..] == *text.as_bytes()
    }
}

impl FromStr for RoutingId {
    type Err = InvalidRoutingId;

    fn from_str(text: &str) -> Result<Self, InvalidRoutingId> {
        Self::new(text)
    }
}

/// Escapes everything but printable ASCII.
impl fmt::Display for RoutingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.escape_ascii().fmt(f)
    }
}

impl fmt::Debug for RoutingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RoutingId(\"{self}\")")
    }
}

/// Which peer has which routing id.
#[derive(Debug)]
pub struct RoutingTable<P> {
    peers: HashMap<RoutingId, Holder<P>>,
    generated: u32,
}

#[derive(Debug)]
struct Holder<P> {
    peer: P,
    is_anonymous: bool,
}

impl<P> Default for RoutingTable<P> {
    fn default() -> Self {
        Self { peers: HashMap::new(), generated: 0 }
    }
}

impl<P: Copy + Eq> RoutingTable<P> {
    /// The peer that holds `id`.
    pub fn get(&self, id: &[u8]) -> Option<P> {
        self.peers.get(id).map(|holder| holder.peer)
    }

    /// Gives `peer` the id that it announced, taking it from any other holder, or else a generated
    /// one in libzmq's form: a zero byte and a 32-bit counter.
    ///
    /// A generated id is easy to guess, so it is never taken over: a peer that announces one in use
    /// gets a generated id of its own.
    pub fn assign(&mut self, peer: P, announced: Option<RoutingId>) -> RoutingId {
        let announced =
            announced.filter(|id| self.peers.get(id).is_none_or(|holder| !holder.is_anonymous));
        let is_anonymous = announced.is_none();
        let id = announced.unwrap_or_else(|| self.generate());
        self.peers.insert(id.clone(), Holder { peer, is_anonymous });
        id
    }

    /// Gives `peer` a generated id that is not `reserved` either.
    pub(crate) fn generate_for(
        &mut self,
        peer: P,
        reserved: impl Fn(&RoutingId) -> bool,
    ) -> RoutingId {
        loop {
            let id = self.assign(peer, None);
            if !reserved(&id) {
                return id;
            }
            self.peers.remove(&id);
        }
    }

    /// Frees `id`, unless another peer has taken it over from `peer`.
    pub fn release(&mut self, peer: P, id: &RoutingId) {
        if self.get(id.as_ref()) == Some(peer) {
            self.peers.remove(id);
        }
    }

    fn generate(&mut self) -> RoutingId {
        loop {
            self.generated = self.generated.wrapping_add(1);
            let id = RoutingId([0].into_iter().chain(self.generated.to_be_bytes()).collect());
            if !self.peers.contains_key(&id) {
                return id;
            }
        }
    }
}
