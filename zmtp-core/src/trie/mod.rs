mod children;

use slab::Slab;
use smallvec::SmallVec;

use self::children::Children;

/// Names a stored prefix for as long as it is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NodeId(usize);

const ROOT: usize = 0;

/// A map from byte prefixes to values, whose lookups cost the same however many it holds.
///
/// It is path-compressed and lives in an arena, so nothing recurses, not even dropping it.
///
/// ```
/// let mut routes = zmtp_core::Trie::new();
/// routes.insert(b"alerts/", 1);
/// routes.insert(b"alerts/disk/", 2);
/// assert_eq!(routes.longest_match(b"alerts/cpu"), Some((7, &1)));
/// ```
#[derive(Debug, Clone)]
pub struct Trie<V> {
    nodes: Slab<Node<V>>,
}

/// Apart from the root, each node has a value or at least two children.
#[derive(Debug, Clone)]
struct Node<V> {
    /// The bytes between the parent and this node; empty only at the root.
    label: SmallVec<[u8; 16]>,
    children: Children,
    parent: usize,
    value: Option<V>,
}

impl<V> Node<V> {
    fn new(label: &[u8], parent: usize) -> Self {
        Self {
            label: SmallVec::from_slice(label),
            children: Children::default(),
            parent,
            value: None,
        }
    }
}

impl<V> Default for Trie<V> {
    fn default() -> Self {
        let mut nodes = Slab::new();
        nodes.insert(Node::new(&[], ROOT));
        Self { nodes }
    }
}

impl<V> Trie<V> {
    /// An empty trie.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stores `value` under `prefix`, and returns the value that it replaces.
    pub fn insert(&mut self, prefix: &[u8], value: V) -> Option<V> {
        let at = self.make_node(prefix);
        self.nodes[at].value.replace(value)
    }

    /// The value stored under exactly `prefix`.
    pub fn get(&self, prefix: &[u8]) -> Option<&V> {
        self.nodes[self.find(prefix)?.0].value.as_ref()
    }

    /// Removes the value stored under exactly `prefix`.
    pub fn remove(&mut self, prefix: &[u8]) -> Option<V> {
        self.remove_node(self.find(prefix)?)
    }

    /// The length and value of the longest stored prefix of `key`.
    #[inline]
    pub fn longest_match(&self, key: &[u8]) -> Option<(usize, &V)> {
        let (len, id) = self.longest_node(key)?;
        Some((len, self.nodes[id.0].value.as_ref()?))
    }

    /// Each stored prefix with its value, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (Vec<u8>, &V)> {
        let nodes = self.nodes.iter();
        nodes.filter_map(|(at, node)| node.value.as_ref().map(|v| (self.prefix(NodeId(at)), v)))
    }

    #[inline]
    pub(crate) fn longest_node(&self, key: &[u8]) -> Option<(usize, NodeId)> {
        let (mut at, mut rest, mut longest) = (ROOT, key, None);
        let mut node = &self.nodes[ROOT];
        loop {
            if node.value.is_some() {
                longest = Some((key.len() - rest.len(), NodeId(at)));
            }
            let Some(child) = rest.first().and_then(|&edge| node.children.get(edge)) else {
                return longest;
            };
            (at, node) = (child, &self.nodes[child]);
            match strip_label(&rest[1..], &node.label[1..]) {
                Some(after) => rest = after,
                None => return longest,
            }
        }
    }

    pub(crate) fn find(&self, prefix: &[u8]) -> Option<NodeId> {
        let (len, id) = self.longest_node(prefix)?;
        (len == prefix.len()).then_some(id)
    }

    /// Whether any prefix but the empty one is stored.
    pub(crate) fn has_branches(&self) -> bool {
        self.nodes.len() > 1
    }

    pub(crate) fn entry(&mut self, prefix: &[u8]) -> (NodeId, &mut V)
    where
        V: Default,
    {
        let at = self.make_node(prefix);
        (NodeId(at), self.nodes[at].value.get_or_insert_default())
    }

    pub(crate) fn value_mut(&mut self, id: NodeId) -> Option<&mut V> {
        self.nodes[id.0].value.as_mut()
    }

    /// The values of `id` and of each shorter prefix of it.
    pub(crate) fn values_along(&self, id: NodeId) -> impl Iterator<Item = &V> {
        self.path_up(id).filter_map(|node| node.value.as_ref())
    }

    pub(crate) fn prefix(&self, id: NodeId) -> Vec<u8> {
        let backwards = self.path_up(id).flat_map(|node| node.label.iter().rev());
        let mut prefix: Vec<u8> = backwards.copied().collect();
        prefix.reverse();
        prefix
    }

    pub(crate) fn remove_node(&mut self, id: NodeId) -> Option<V> {
        let value = self.nodes[id.0].value.take();
        let mut at = id.0;
        while at != ROOT && self.nodes[at].value.is_none() && self.nodes[at].children.len() < 2 {
            let node = self.nodes.remove(at);
            if let Some(only) = node.children.first() {
                self.nodes[only].label.insert_from_slice(0, &node.label);
                self.link(node.parent, only);
                break;
            }
            self.nodes[node.parent].children.remove(node.label[0]);
            at = node.parent;
        }
        if !self.has_branches() && self.nodes.capacity() > 64 {
            self.nodes.shrink_to_fit();
        }
        value
    }

    fn path_up(&self, id: NodeId) -> impl Iterator<Item = &Node<V>> {
        let up = |&at: &usize| (at != ROOT).then(|| self.nodes[at].parent);
        std::iter::successors(Some(id.0), up).map(|at| &self.nodes[at])
    }

    fn make_node(&mut self, prefix: &[u8]) -> usize {
        let (mut at, mut rest) = (ROOT, prefix);
        while let Some(&edge) = rest.first() {
            let Some(child) = self.nodes[at].children.get(edge) else {
                return self.add_child(at, rest);
            };
            let label = &mut self.nodes[child].label;
            let shared = label.iter().zip(rest).take_while(|(a, b)| a == b).count();
            if shared == label.len() {
                at = child;
            } else {
                // The new node goes above the child, which so keeps its id.
                *label = SmallVec::from_slice(&label[shared..]);
                at = self.add_child(at, &rest[..shared]);
                self.link(at, child);
            }
            rest = &rest[shared..];
        }
        at
    }

    fn add_child(&mut self, parent: usize, label: &[u8]) -> usize {
        let child = self.nodes.insert(Node::new(label, parent));
        self.link(parent, child);
        child
    }

    /// Hangs `child` under `parent`, in place of any child whose label starts with the same byte.
    fn link(&mut self, parent: usize, child: usize) {
        self.nodes[child].parent = parent;
        let edge = self.nodes[child].label[0];
        self.nodes[parent].children.set(edge, child);
    }
}

/// `strip_prefix` without the call to `memcmp`, which costs more than the short labels of a trie.
#[inline(always)]
fn strip_label<'k>(key: &'k [u8], label: &[u8]) -> Option<&'k [u8]> {
    let (head, rest) = key.split_at_checked(label.len())?;
    let equal = match label.len() {
        ..=16 => head.iter().zip(label).all(|(a, b)| a == b),
        _ => head == label,
    };
    equal.then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_node_outlives_its_use() {
        let (mut trie, mut rng) = (Trie::new(), fastrand::Rng::with_seed(37));
        for _ in 0..2000 {
            let key: Vec<u8> = (0..rng.usize(0..7)).map(|_| rng.u8(0..2)).collect();
            if trie.remove(&key).is_none() {
                trie.insert(&key, ());
            }
            for (at, node) in &trie.nodes {
                assert!(at == ROOT || node.value.is_some() || node.children.len() >= 2);
                assert!(
                    at == ROOT || trie.nodes[node.parent].children.get(node.label[0]) == Some(at)
                );
            }
        }
    }
}
