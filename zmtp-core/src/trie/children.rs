use smallvec::SmallVec;

/// This many edges are compared at once.
const GROUP: usize = size_of::<u128>();
const ONES: u128 = u128::from_ne_bytes([1; GROUP]);

/// A node's children, each found by its *edge*: the first byte of its label.
#[derive(Debug, Clone, Default)]
pub(super) struct Children {
    /// In the order of `nodes`, and padded to whole groups.
    edges: SmallVec<[u8; GROUP]>,
    nodes: SmallVec<[u32; 4]>,
}

impl Children {
    pub(super) fn len(&self) -> usize {
        self.nodes.len()
    }

    pub(super) fn first(&self) -> Option<usize> {
        self.nodes.first().map(|&node| node as usize)
    }

    #[inline]
    pub(super) fn get(&self, edge: u8) -> Option<usize> {
        self.nodes.get(self.position(edge)?).map(|&node| node as usize)
    }

    pub(super) fn set(&mut self, edge: u8, node: usize) {
        let node = u32::try_from(node).expect("a trie has fewer than 2^32 nodes");
        if let Some(old) = self.position(edge).and_then(|at| self.nodes.get_mut(at)) {
            *old = node;
            return;
        }
        self.nodes.push(node);
        self.edges.resize(self.len().next_multiple_of(GROUP), 0);
        self.edges[self.nodes.len() - 1] = edge;
    }

    pub(super) fn remove(&mut self, edge: u8) {
        let at = self.position(edge).expect("the child is there");
        self.nodes.swap_remove(at);
        self.edges[at] = self.edges[self.nodes.len()];
    }

    /// The first place of `edge`, which may be in the padding.
    #[inline]
    fn position(&self, edge: u8) -> Option<usize> {
        self.edges.as_chunks().0.iter().enumerate().find_map(|(index, &group)| {
            // Subtracting sets the top bit of the lowest zero byte, and of none below it.
            let differences = u128::from_le_bytes(group) ^ u128::from_le_bytes([edge; GROUP]);
            let zeros = differences.wrapping_sub(ONES) & !differences & (ONES << 7);
            (zeros != 0).then(|| index * GROUP + zeros.trailing_zeros() as usize / 8)
        })
    }
}
