//! JSON that is checked and passed on, never rebuilt, so that key order, `1.50` and escapes
//! survive.

mod scan;
pub(crate) mod view;
pub(crate) mod write;

pub use scan::{JsonError, MAX_DEPTH};
pub(crate) use scan::{Scanner, is_space, skip_space};
pub(crate) use view::Json;

/// The byte-order mark, as UTF-8.
pub(crate) const BOM: &[u8] = "\u{feff}".as_bytes();

/// The index of the first byte, from `at` on, that a JSON string cannot hold as it is; or the
/// length of `bytes`.
#[inline(always)]
fn plain_run(bytes: &[u8], mut at: usize) -> usize {
    // Most strings end within a few words, where setting up vectors would cost more than it saves.
    for _ in 0..4 {
        match special_in_word(bytes, at) {
            Some(8) => at += 8,
            Some(offset) => return at + offset,
            None => break,
        }
    }
    long_plain_run(bytes, at)
}

fn long_plain_run(bytes: &[u8], mut at: usize) -> usize {
    let special = |byte: u8| (byte < b' ') | (byte == b'"') | (byte == b'\\');
    for block in bytes[at..].as_chunks::<32>().0 {
        // No early exit, so that the compiler makes vector instructions of it.
        if block
            .iter()
            .fold(0, |any, &byte| any | u8::from(special(byte)))
            != 0
        {
            break;
        }
        at += 32;
    }
    while let Some(offset) = special_in_word(bytes, at) {
        at += offset;
        if offset < 8 {
            return at;
        }
    }
    at + bytes[at..]
        .iter()
        .take_while(|&&byte| !special(byte))
        .count()
}

/// The offset of the first quote, backslash or control character in the eight bytes at `at`, or 8.
#[inline(always)]
fn special_in_word(bytes: &[u8], at: usize) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    let word = u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?);
    // A borrow can only mark bytes after the first true match. Flipping bit 1 moves the quote
    // next to the control characters, so that one comparison finds both.
    let low = (word ^ (ONES * 2)).wrapping_sub(ONES * 0x21);
    let backslash = (word ^ (ONES * u64::from(b'\\'))).wrapping_sub(ONES);
    let marks = (low | backslash) & !word & (ONES << 7);
    Some(marks.trailing_zeros() as usize / 8)
}
