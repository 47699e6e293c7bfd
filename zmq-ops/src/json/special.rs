//! Finds the bytes that a JSON string cannot hold as they are: quotes, backslashes and control
//! characters. Scanning, skipping and escaping all spend most of their time here.

use wide::u8x16;

const BLOCK: usize = 64;

/// Searches one text. It remembers a block's matches, since several strings usually share a block.
#[derive(Debug)]
pub(super) struct Specials<'a> {
    bytes: &'a [u8],
    block: usize,
    /// A bit for each match from `block` on.
    matches: u64,
    /// Where the bytes that `matches` covers end.
    known: usize,
}

impl<'a> Specials<'a> {
    #[inline(always)]
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, block: 0, matches: 0, known: 0 }
    }

    /// The index of the first match from `at` on, or the text's length. `at` never goes back.
    #[inline(always)]
    pub(super) fn next(&mut self, mut at: usize) -> usize {
        if at < self.known {
            let ahead = self.matches.wrapping_shr((at - self.block) as u32);
            if ahead != 0 {
                return at + ahead.trailing_zeros() as usize;
            }
            at = self.known;
        }
        (self.block, self.matches) = search(self.bytes, at);
        self.known = self.block + BLOCK;
        self.block + self.matches.trailing_zeros() as usize
    }
}

/// The first block from `at` on that has a match, and its matches. The end counts as one.
#[inline(never)]
fn search(bytes: &[u8], mut at: usize) -> (usize, u64) {
    while let Some(block) = bytes[at..].first_chunk() {
        match matches_in(block) {
            0 => at += BLOCK,
            matches => return (at, matches),
        }
    }
    let left = bytes.len() - at;
    let matches = if let Some(last) = bytes.last_chunk() {
        matches_in(last) >> 1 >> (BLOCK - 1 - left)
    } else {
        let mut padded = [b' '; BLOCK];
        padded[..left].copy_from_slice(&bytes[at..]);
        matches_in(&padded)
    };
    (at, matches | 1 << left)
}

#[inline(always)]
fn matches_in(block: &[u8; BLOCK]) -> u64 {
    block.as_chunks().0.iter().rev().fold(0, |matches, &lane| {
        let lane = u8x16::from(lane);
        // Flipping bit 1 moves the quote next to the control characters.
        let flipped = lane ^ u8x16::splat(2);
        let found =
            flipped.min(u8x16::splat(b' ')).simd_eq(flipped) | lane.simd_eq(u8x16::splat(b'\\'));
        matches << 16 | u64::from(found.to_bitmask())
    })
}

/// How many bytes come before the first of them.
#[inline]
pub(crate) fn plain_len(bytes: &[u8]) -> usize {
    Specials::new(bytes).next(0)
}

/// Whether `text` has none of them.
#[inline]
pub(super) fn is_plain(text: &str) -> bool {
    match text.len() {
        ..=16 => !text.bytes().any(|byte| byte < b' ' || byte == b'"' || byte == b'\\'),
        len => plain_len(text.as_bytes()) == len,
    }
}
