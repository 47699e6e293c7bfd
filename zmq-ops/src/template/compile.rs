//! Turns either syntax into one tree.

use gotmpl::parse as go;

use super::TemplateError;
use super::functions::Function;
use super::tree::{Block, Expr, Head, Node};
use super::value::Value;

/// Fields and pipes nest in the tree, which is walked by recursion.
const MAX_CHAIN: usize = 32;

fn path<'a>(base: Expr, names: impl Iterator<Item = &'a str>) -> Expr {
    names.fold(base, |base, name| Expr::Field(Box::new(base), name.into()))
}

/// Compiles text in which `{a.b}` stands for a field.
pub(super) fn placeholders(source: &str) -> Vec<Node> {
    let in_path = |c: char| c.is_alphanumeric() || "_-@.".contains(c);
    let is_name = |name: &str| name.starts_with(|c: char| !c.is_ascii_digit() && c != '-');
    let (mut nodes, mut done) = (Vec::new(), 0);
    for (open, _) in source.match_indices('{') {
        let rest = &source[open + 1..];
        let (inside, after) = rest.split_at(rest.find(|c| !in_path(c)).unwrap_or(rest.len()));
        let names = inside.split('.');
        if after.starts_with('}')
            && names.clone().all(is_name)
            && names.clone().count() <= MAX_CHAIN
        {
            nodes.extend((open > done).then(|| Node::text(&source[done..open])));
            nodes.push(Node::Print(path(Expr::Dot, names)));
            done = open + inside.len() + 2;
        }
    }
    nodes.extend((done < source.len()).then(|| Node::text(&source[done..])));
    nodes
}

/// Compiles a Go template. Also returns how many variables it has.
pub(super) fn go(source: &str) -> Result<(Vec<Node>, usize), TemplateError> {
    let mut compiler = Compiler { source, scope: Vec::new(), slots: 0 };
    let parse = |text: &str| go::Parser::new(text, "{{", "}}").and_then(go::Parser::parse);
    let (tree, definitions) = parse(source).map_err(|error| match error {
        gotmpl::TemplateError::Parse { line, col, message, .. }
        | gotmpl::TemplateError::Lex { line, col, message, .. } => {
            TemplateError { line, column: col, reason: message }
        }
        other => TemplateError { line: 1, column: 1, reason: other.to_string() },
    })?;
    // The parser lets the end of the text close a block. Then an action added there is inside it.
    if !parse(&format!("{source}{{{{.}}}}"))
        .is_ok_and(|(longer, _)| longer.nodes.len() > tree.nodes.len())
    {
        let pos = match tree.nodes.last() {
            Some(go::Node::If(open) | go::Node::With(open) | go::Node::Range(open)) => open.pos,
            _ => go::Pos::new(source.len(), source.lines().count()),
        };
        return compiler.refuse(pos, "each `if`, `with` and `range` needs exactly one `{{end}}`");
    }
    if let Some(definition) = definitions.first() {
        return compiler.refuse(definition.pos, UNSUPPORTED);
    }
    Ok((compiler.list(&tree)?, compiler.slots))
}

const UNSUPPORTED: &str = "`define`, `block`, `template`, `break` and `continue` are not supported";

struct Compiler<'a> {
    source: &'a str,
    scope: Vec<(go::SmolStr, usize)>,
    slots: usize,
}

type Compiled<T> = Result<T, TemplateError>;

impl Compiler<'_> {
    fn refuse<T>(&self, pos: go::Pos, reason: impl Into<String>) -> Compiled<T> {
        let before = self.source.get(..pos.offset).unwrap_or_default();
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        Err(TemplateError { line: pos.line, column, reason: reason.into() })
    }

    fn list(&mut self, list: &go::ListNode) -> Compiled<Vec<Node>> {
        let outer = self.scope.len();
        let mut nodes = Vec::new();
        for node in &list.nodes {
            match node {
                go::Node::List(inner) => nodes.extend(self.list(inner)?),
                go::Node::Text(node) if node.text.is_empty() => {}
                go::Node::Text(node) => nodes.push(Node::text(&node.text)),
                go::Node::Action(action) => {
                    let head = self.head(&action.pipe, 1)?;
                    nodes.push(if head.slots.is_empty() {
                        Node::Print(head.value)
                    } else {
                        Node::Set(head)
                    });
                }
                go::Node::If(branch) => nodes.push(Node::If(self.block(branch, 1)?)),
                go::Node::With(branch) => nodes.push(Node::With(self.block(branch, 1)?)),
                go::Node::Range(branch) => nodes.push(Node::Range(self.block(branch, 2)?)),
                go::Node::Break(pos)
                | go::Node::Continue(pos)
                | go::Node::Template(go::TemplateNode { pos, .. })
                | go::Node::Define(go::DefineNode { pos, .. }) => {
                    return self.refuse(*pos, UNSUPPORTED);
                }
            }
        }
        self.scope.truncate(outer);
        Ok(nodes)
    }

    fn block(&mut self, branch: &go::BranchNode, most_variables: usize) -> Compiled<Block> {
        let outer = self.scope.len();
        let head = self.head(&branch.pipe, most_variables)?;
        let body = self.list(&branch.body)?;
        let otherwise = branch.else_body.as_ref().map(|list| self.list(list)).transpose()?;
        self.scope.truncate(outer);
        Ok(Block { head, body, otherwise: otherwise.unwrap_or_default() })
    }

    fn head(&mut self, pipe: &go::PipeNode, most_variables: usize) -> Compiled<Head> {
        if pipe.decl.len() > most_variables {
            return self.refuse(pipe.pos, "too many variables");
        }
        let value = self.pipe(pipe)?;
        let mut slots = Vec::new();
        for name in &pipe.decl {
            if !pipe.is_assign {
                self.scope.push((name.clone(), self.slots));
                self.slots += 1;
            }
            slots.push(self.slot(pipe.pos, name)?);
        }
        Ok(Head { slots, value })
    }

    fn slot(&self, pos: go::Pos, name: &str) -> Compiled<usize> {
        match self.scope.iter().rfind(|(known, _)| known == name) {
            Some(&(_, slot)) => Ok(slot),
            None => self.refuse(pos, format!("unknown variable `{name}`")),
        }
    }

    fn pipe(&self, pipe: &go::PipeNode) -> Compiled<Expr> {
        if pipe.commands.len() > MAX_CHAIN {
            return self.refuse(pipe.pos, format!("more than {MAX_CHAIN} commands in a pipeline"));
        }
        let mut piped = None;
        for command in &pipe.commands {
            piped = Some(match (command.args.as_slice(), piped) {
                ([go::Expr::Identifier(pos, name), args @ ..], piped) => {
                    let args = args.iter().map(|arg| self.expr(arg)).chain(piped.map(Ok));
                    self.call(*pos, name, args.collect::<Compiled<_>>()?)?
                }
                ([operand], None) => self.expr(operand)?,
                _ => return self.refuse(command.pos, "only a function takes arguments"),
            });
        }
        piped.map_or_else(|| self.refuse(pipe.pos, "missing value"), Ok)
    }

    fn call(&self, pos: go::Pos, name: &str, args: Vec<Expr>) -> Compiled<Expr> {
        match Function::find(name, args.len()) {
            Ok(function) => Ok(Expr::Call(function, args)),
            Err(reason) => self.refuse(pos, reason),
        }
    }

    fn expr(&self, expr: &go::Expr) -> Compiled<Expr> {
        let constant = |value| (Expr::Constant(value), &[][..]);
        let (base, fields) = match expr {
            go::Expr::Dot(_) => (Expr::Dot, &[][..]),
            go::Expr::Field(_, fields) => (Expr::Dot, &fields[..]),
            go::Expr::Variable(_, name, fields) if name == "$" => (Expr::Root, &fields[..]),
            go::Expr::Variable(pos, name, fields) => {
                (Expr::Variable(self.slot(*pos, name)?), &fields[..])
            }
            go::Expr::Chain(_, base, fields) => (self.expr(base)?, &fields[..]),
            go::Expr::Identifier(pos, name) => return self.call(*pos, name, Vec::new()),
            go::Expr::Pipe(_, pipe) => return self.pipe(pipe),
            go::Expr::String(_, text) => constant(Value::text(text.to_string())),
            go::Expr::Number(_, go::Number::Int(n)) => constant(Value::number(n)),
            go::Expr::Number(_, go::Number::Uint(n)) => constant(Value::number(n)),
            go::Expr::Number(_, go::Number::Float(n)) if n.is_finite() => {
                constant(Value::float(*n))
            }
            go::Expr::Number(pos, _) => return self.refuse(*pos, "the number is out of range"),
            go::Expr::Bool(_, value) => constant(Value::Bool(*value)),
            go::Expr::Nil(_) => constant(Value::Null),
        };
        if fields.len() > MAX_CHAIN {
            return self.refuse(expr.pos(), format!("more than {MAX_CHAIN} fields in a path"));
        }
        Ok(path(base, fields.iter().map(go::SmolStr::as_str)))
    }
}
