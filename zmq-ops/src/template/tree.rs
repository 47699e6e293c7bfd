//! A template as it is run, with functions and variables already looked up.

use super::functions::Function;
use super::value::Value;
use crate::json::Quoting;

#[derive(Debug, Clone)]
pub(super) enum Node {
    Text {
        text: String,
        /// Where the text leaves off, for each place in which it may start.
        leaves: [Quoting; 3],
    },
    Print(Expr),
    Set(Head),
    If(Block),
    With(Block),
    Range(Block),
}

/// A pipeline, and the variables that it sets.
#[derive(Debug, Clone)]
pub(super) struct Head {
    pub(super) slots: Vec<usize>,
    pub(super) value: Expr,
}

#[derive(Debug, Clone)]
pub(super) struct Block {
    pub(super) head: Head,
    pub(super) body: Vec<Node>,
    pub(super) otherwise: Vec<Node>,
}

#[derive(Debug, Clone)]
pub(super) enum Expr {
    Dot,
    /// `$`.
    Root,
    Variable(usize),
    Constant(Value<'static>),
    Field(Box<Expr>, String),
    Call(Function, Vec<Expr>),
}

impl Node {
    pub(super) fn text(text: &str) -> Self {
        let starts = [Quoting::Outside, Quoting::Inside, Quoting::AfterBackslash];
        Self::Text { text: text.into(), leaves: starts.map(|s| s.after(text.as_bytes())) }
    }
}
