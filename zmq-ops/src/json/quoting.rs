//! Whether a place in JSON text, which need not be valid, is inside a string.

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Quoting {
    #[default]
    Outside,
    Inside,
    AfterBackslash,
}

impl Quoting {
    pub(crate) fn after(self, text: &[u8]) -> Self {
        text.iter().fold(self, |quoting, byte| match (quoting, byte) {
            (Self::Outside, b'"') | (Self::AfterBackslash, _) => Self::Inside,
            (Self::Inside, b'"') => Self::Outside,
            (Self::Inside, b'\\') => Self::AfterBackslash,
            _ => quoting,
        })
    }
}

/// Follows the brackets of such text.
#[derive(Debug, Default)]
pub(crate) struct Nesting {
    depth: usize,
    pub(crate) quoting: Quoting,
}

impl Nesting {
    /// Whether the next byte stands outside all strings and brackets.
    pub(crate) fn is_at_top(&self) -> bool {
        self.depth == 0 && self.quoting == Quoting::Outside
    }

    pub(crate) fn pass(&mut self, byte: u8) {
        match (self.quoting, byte) {
            // No string goes on beyond its line.
            (_, b'\n' | b'\r') => self.quoting = Quoting::Outside,
            (Quoting::Outside, b'{' | b'[') => self.depth += 1,
            (Quoting::Outside, b'}' | b']') => self.depth = self.depth.saturating_sub(1),
            _ => self.quoting = self.quoting.after(&[byte]),
        }
    }
}
