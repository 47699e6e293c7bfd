//! Tells which templates write JSON, and keeps what is printed into them in its place.

use super::tree::Node;
use crate::json::{Nesting, Quoting, Scanner, write};

/// Stands for whatever is printed, in the outline of a template or a format.
pub(super) const PRINTED: char = '1';

/// Writes `text` as a part of a string or, outside quotes, as exactly one value.
#[inline]
pub(super) fn write(out: &mut Vec<u8>, text: &str, quoting: Quoting) -> Result<(), String> {
    match quoting {
        Quoting::Inside => write::escaped(out, text),
        Quoting::Outside => match Scanner::default().whole(text.as_bytes()) {
            Ok(json) => out.extend_from_slice(json.text.as_bytes()),
            Err(_) => write::string(out, text),
        },
        Quoting::AfterBackslash => {
            return Err("a value follows a backslash, where it cannot be escaped".into());
        }
    }
    Ok(())
}

/// Whether the template writes JSON, so that what its actions print has to be escaped.
pub(super) fn is_json(nodes: &[Node]) -> bool {
    has_json_branch(nodes) || is_json_outline(&outline(nodes))
}

fn outline(nodes: &[Node]) -> String {
    let part = |node: &Node| match node {
        Node::Text { text, .. } => text.clone(),
        Node::Print(_) => PRINTED.into(),
        Node::If(block) | Node::With(block) | Node::Range(block) => outline(&block.body),
        Node::Set(_) => String::new(),
    };
    nodes.iter().map(part).collect()
}

/// Whether some way through the template starts as only JSON does.
fn has_json_branch(nodes: &[Node]) -> bool {
    for node in nodes {
        match node {
            Node::Text { text, .. } if !text.trim_ascii().is_empty() => return opens_json(text),
            Node::Print(_) => return false,
            Node::If(block) | Node::With(block) | Node::Range(block)
                if has_json_branch(&block.body) || has_json_branch(&block.otherwise) =>
            {
                return true;
            }
            _ => {}
        }
    }
    false
}

fn opens_json(text: &str) -> bool {
    let mut marks = text.bytes().filter(|byte| !byte.is_ascii_whitespace());
    matches!(
        (marks.next(), marks.next()),
        (Some(b'{'), Some(b'"')) | (Some(b'['), Some(b'{' | b'"'))
    )
}

/// Whether it starts as only JSON does, or is one pair of brackets with more than prose inside.
/// Neither `[1] disk [sda]` nor `[1: 1]` is.
pub(super) fn is_json_outline(outline: &str) -> bool {
    let mut nesting = Nesting::default();
    let stays_open = |&byte: &u8| {
        nesting.pass(byte);
        !nesting.is_at_top()
    };
    let is_bracketed = match outline.as_bytes().trim_ascii() {
        [rest @ .., b'}'] if rest.starts_with(b"{") => rest.iter().all(stays_open),
        [rest @ .., b']'] if rest.starts_with(b"[") => rest.iter().all(stays_open),
        _ => false,
    };
    // Commas are not counted, since a branch may add them.
    let mut elements = outline.split([',', '[', ']']).filter(|part| !part.trim_ascii().is_empty());
    let is_value = |part: &str| Scanner::default().whole(part.as_bytes()).is_ok();
    opens_json(outline)
        || (is_bracketed && (outline.contains(['"', '{']) || elements.all(is_value)))
}
