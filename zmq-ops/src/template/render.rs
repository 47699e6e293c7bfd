//! Runs a compiled template on one event.

use smallvec::SmallVec;

use super::functions::{Function, Kind, Outcome, fits};
use super::tree::{Block, Expr, Head, Node};
use super::value::Value;
use super::{RenderError, Template, escape};
use crate::json::{Json, Quoting, view};

/// Loops may turn this often, and once more for each byte of the event.
const FREE_TURNS: usize = 1_000_000;

pub(super) fn run(
    template: &Template,
    event: Json<'_>,
    as_json: bool,
    out: &mut Vec<u8>,
) -> Result<(), RenderError> {
    let root = Value::from(event);
    let mut run = Run {
        root: &root,
        variables: vec![Value::Null; template.variables],
        missing: template.missing,
        quoting: as_json.then_some(Quoting::Outside),
        turns_left: FREE_TURNS + event.text.len(),
        out,
    };
    run.nodes(&template.nodes, &root).map_err(RenderError)
}

struct Run<'a, 'r> {
    root: &'r Value<'a>,
    variables: Vec<Value<'a>>,
    missing: &'static str,
    /// Where the output stands, if it is JSON.
    quoting: Option<Quoting>,
    turns_left: usize,
    out: &'r mut Vec<u8>,
}

impl<'a> Run<'a, '_> {
    fn nodes(&mut self, nodes: &'a [Node], dot: &Value<'a>) -> Result<(), String> {
        for node in nodes {
            match node {
                Node::Text { text, leaves } => {
                    self.out.extend_from_slice(text.as_bytes());
                    self.quoting = self.quoting.map(|start| leaves[start as usize]);
                }
                // What `json` gives is one JSON value, so it needs neither a copy nor a check.
                Node::Print(Expr::Call(Function { kind: Kind::Json, .. }, args))
                    if matches!(self.quoting, None | Some(Quoting::Outside)) =>
                {
                    self.evaluate(&args[0], dot)?.write_json(self.out)
                }
                Node::Print(expr) => self.print(self.evaluate(expr, dot).as_ref()?)?,
                Node::Set(head) => drop(self.head(head, dot)?),
                Node::If(block) | Node::With(block) => match self.head(&block.head, dot)? {
                    value if !value.is_true() => self.nodes(&block.otherwise, dot)?,
                    value if matches!(node, Node::With(_)) => self.nodes(&block.body, &value)?,
                    _ => self.nodes(&block.body, dot)?,
                },
                Node::Range(block) => self.range(block, dot)?,
            }
            fits(self.out.len())?;
        }
        Ok(())
    }

    fn head(&mut self, head: &'a Head, dot: &Value<'a>) -> Outcome<'a> {
        let value = self.evaluate(&head.value, dot)?;
        if let Some(&slot) = head.slots.last() {
            self.variables[slot] = value.clone();
        }
        Ok(value)
    }

    fn range(&mut self, block: &'a Block, dot: &Value<'a>) -> Result<(), String> {
        match self.head(&block.head, dot)? {
            Value::Nested(array) if array.is_array() && array.text != "[]" => {
                let mut elements = array.elements().enumerate();
                elements.try_for_each(|(at, each)| self.turn(block, || Value::number(at), each))
            }
            Value::Nested(object) if object.is_object() && object.text != "{}" => {
                // Go visits a map in the order of its keys.
                let mut members: Vec<_> =
                    object.members().map(|(k, v)| (view::unescape(k), v)).collect();
                members.sort_by(|a, b| a.0.cmp(&b.0));
                members.into_iter().try_for_each(|(k, v)| self.turn(block, || Value::Text(k), v))
            }
            Value::Nested(_) | Value::Missing(_) | Value::Null => self.nodes(&block.otherwise, dot),
            other => Err(format!("cannot range over {}", other.describe())),
        }
    }

    fn turn(
        &mut self,
        block: &'a Block,
        key: impl FnOnce() -> Value<'a>,
        item: Json<'a>,
    ) -> Result<(), String> {
        self.turns_left = self.turns_left.checked_sub(1).ok_or("`range` has too many turns")?;
        let item = Value::from(item);
        if let [slot, _] = block.head.slots[..] {
            self.variables[slot] = key();
        }
        if let Some(&slot) = block.head.slots.last() {
            self.variables[slot] = item.clone();
        }
        self.nodes(&block.body, &item)
    }

    /// Inlined, so that the commonest operands are built where they are used and never moved.
    #[inline(always)]
    fn evaluate(&self, expr: &'a Expr, dot: &Value<'a>) -> Outcome<'a> {
        match expr {
            Expr::Dot => Ok(dot.clone()),
            Expr::Root => Ok(self.root.clone()),
            Expr::Variable(slot) => Ok(self.variables[*slot].clone()),
            Expr::Constant(value) => Ok(value.lend()),
            Expr::Field(base, name) if matches!(**base, Expr::Dot) => Ok(dot.field(name.into())),
            Expr::Field(base, name) => self.field(base, name, dot),
            Expr::Call(function, args) => self.call(function, args, dot),
        }
    }

    #[inline(never)]
    fn field(&self, base: &'a Expr, name: &'a str, dot: &Value<'a>) -> Outcome<'a> {
        Ok(self.evaluate(base, dot)?.field(name.into()))
    }

    #[inline(never)]
    fn call(&self, function: &Function, args: &'a [Expr], dot: &Value<'a>) -> Outcome<'a> {
        let mut values = SmallVec::<[Value<'a>; 3]>::new();
        for arg in args {
            let value = self.evaluate(arg, dot)?;
            fits(value.printed().len())?;
            match (function.kind, &value) {
                (Kind::StopAt(truth), _) if value.is_true() == truth => return Ok(value),
                (Kind::Data(_), Value::Missing(_)) => return Ok(value),
                _ => values.push(value),
            }
        }
        match function.kind {
            Kind::StopAt(_) => Ok(values.pop().unwrap_or(Value::Null)),
            Kind::Json => Ok(Value::text(values[0].to_json())),
            Kind::Logic(body) | Kind::Data(body) => {
                body(&values).map_err(|reason| format!("{}: {reason}", function.name))
            }
        }
    }

    fn print(&mut self, value: &Value<'_>) -> Result<(), String> {
        value.warn_if_missing();
        let text = match (value, self.quoting) {
            (Value::Missing(_), Some(Quoting::Outside)) => "null",
            (Value::Missing(_), _) => self.missing,
            _ => value.printed(),
        };
        match self.quoting {
            // Anything but a string is one JSON value already.
            Some(quoting) if quoting != Quoting::Outside || matches!(value, Value::Text(_)) => {
                escape::write(self.out, text, quoting)?
            }
            _ => self.out.extend_from_slice(text.as_bytes()),
        }
        Ok(())
    }
}
