//! Text made from an event: Go templates and Tenzir's `{field}` placeholders.

mod compile;
mod escape;
mod functions;
mod printf;
mod render;
mod tree;
mod value;

use std::str::FromStr;

use crate::json::{Json, Scanner};
use tree::Node;

/// A template for a prefix, a topic or a payload.
///
/// Text with `{{` in it is a Go template. Otherwise `{kind}` and `{a.b}` stand for fields, and
/// other braces are literal.
///
/// ```
/// use zmq_ops::Template;
///
/// let topic: Template = "telemetry/{{.device | upper}}".parse()?;
/// assert_eq!(topic.render(br#"{"device":"d1"}"#)?, b"telemetry/D1");
///
/// let data: Template = r#"{"dev":"{device}"}"#.parse()?;
/// assert_eq!(data.render_data(br#"{"device":"d\"1"}"#)?, br#"{"dev":"d\"1"}"#);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct Template {
    nodes: Vec<Node>,
    variables: usize,
    /// What a missing field prints as.
    missing: &'static str,
    /// As a data template, it has what its actions print escaped.
    is_json: bool,
}

/// Why a template was refused, and where.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {reason}")]
#[non_exhaustive]
pub struct TemplateError {
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1.
    pub column: usize,
    /// What is wrong there.
    pub reason: String,
}

/// Why a template could not be applied to an event.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct RenderError(String);

impl Template {
    /// A template that gives `text` for every event, whatever braces it has.
    pub fn literal(text: &str) -> Self {
        Self { nodes: vec![Node::text(text)], variables: 0, missing: "", is_json: false }
    }

    /// Applies it as a prefix or a topic to `event`, which is JSON text.
    pub fn render(&self, event: &[u8]) -> Result<Vec<u8>, RenderError> {
        self.render_text(event, false)
    }

    /// Applies it as a data template: if the template is JSON, `event` cannot break out of it.
    pub fn render_data(&self, event: &[u8]) -> Result<Vec<u8>, RenderError> {
        self.render_text(event, self.is_json)
    }

    fn render_text(&self, event: &[u8], as_json: bool) -> Result<Vec<u8>, RenderError> {
        let (mut scanner, mut out) = (Scanner::default(), Vec::new());
        let event = scanner.whole(event).map_err(|error| RenderError(error.to_string()))?;
        render::run(self, event, as_json, &mut out).map(|()| out)
    }

    /// The result, if it is the same for every event.
    pub(crate) fn constant(&self) -> Option<&str> {
        match self.nodes.as_slice() {
            [] => Some(""),
            [Node::Text { text, .. }] => Some(text),
            _ => None,
        }
    }

    pub(crate) fn write(&self, event: Json<'_>, out: &mut Vec<u8>) -> Result<(), RenderError> {
        render::run(self, event, false, out)
    }

    pub(crate) fn write_data(&self, event: Json<'_>, out: &mut Vec<u8>) -> Result<(), RenderError> {
        render::run(self, event, self.is_json, out)
    }
}

impl FromStr for Template {
    type Err = TemplateError;

    fn from_str(source: &str) -> Result<Self, TemplateError> {
        let ((nodes, variables), missing) = match source.contains("{{") {
            true => (compile::go(source)?, "<no value>"),
            false => ((compile::placeholders(source), 0), "null"),
        };
        Ok(Self { is_json: escape::is_json(&nodes), nodes, variables, missing })
    }
}
