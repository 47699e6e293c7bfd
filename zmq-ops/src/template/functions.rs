//! Go's built-in functions, and those of eKuiper and Sprig that rules commonly call.

use std::cmp::Ordering;

use super::printf::printf;
use super::value::{Number, Value};
use crate::MAX_RECORD;

pub(super) type Outcome<'a> = Result<Value<'a>, String>;
type Body = for<'a> fn(&[Value<'a>]) -> Outcome<'a>;

#[derive(Debug, Clone, Copy)]
pub(super) struct Function {
    pub(super) name: &'static str,
    least: usize,
    most: usize,
    pub(super) kind: Kind,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Kind {
    /// Gives the first argument of this truth, and does not evaluate the rest.
    StopAt(bool),
    /// Sees missing fields.
    Logic(Body),
    /// Gives its argument as JSON text.
    Json,
    /// Gives a missing field back, so that it is reported where it is printed.
    Data(Body),
}

const MANY: usize = usize::MAX;

const fn logic(name: &'static str, least: usize, most: usize, body: Body) -> Function {
    Function { name, least, most, kind: Kind::Logic(body) }
}

const fn data(name: &'static str, least: usize, most: usize, body: Body) -> Function {
    Function { name, least, most, kind: Kind::Data(body) }
}

const FUNCTIONS: &[Function] = &[
    Function { name: "and", least: 1, most: MANY, kind: Kind::StopAt(false) },
    Function { name: "or", least: 1, most: MANY, kind: Kind::StopAt(true) },
    logic("not", 1, 1, |a| Ok(Value::Bool(!a[0].is_true()))),
    logic("eq", 2, MANY, |a| Ok(Value::Bool(a[1..].iter().any(|b| a[0].equals(b))))),
    logic("ne", 2, 2, |a| Ok(Value::Bool(!a[0].equals(&a[1])))),
    logic("lt", 2, 2, |a| ordered(a, Ordering::is_lt)),
    logic("le", 2, 2, |a| ordered(a, Ordering::is_le)),
    logic("gt", 2, 2, |a| ordered(a, Ordering::is_gt)),
    logic("ge", 2, 2, |a| ordered(a, Ordering::is_ge)),
    logic("default", 2, 2, |a| Ok(a[usize::from(a[1].is_true())].clone())),
    logic("printf", 1, MANY, |a| printf(a[0].printed(), &a[1..]).map(Value::text)),
    Function { name: "json", least: 1, most: 1, kind: Kind::Json },
    Function { name: "toJson", least: 1, most: 1, kind: Kind::Json },
    data("index", 1, MANY, |a| a[1..].iter().try_fold(a[0].clone(), index)),
    data("len", 1, 1, len),
    data("base64", 1, 1, base64),
    data("b64enc", 1, 1, base64),
    data("b64dec", 1, 1, from_base64),
    data("upper", 1, 1, |a| Ok(Value::text(a[0].printed().to_uppercase()))),
    data("lower", 1, 1, |a| Ok(Value::text(a[0].printed().to_lowercase()))),
    data("trim", 1, 1, |a| Ok(Value::text(a[0].printed().trim().to_owned()))),
    data("trimPrefix", 2, 2, |a| strip(a, |text, part| text.strip_prefix(part))),
    data("trimSuffix", 2, 2, |a| strip(a, |text, part| text.strip_suffix(part))),
    data("replace", 3, 3, replace),
    data("join", 2, 2, join),
    data("add", 2, MANY, |a| arithmetic(a, i128::checked_add, |x, y| x + y)),
    data("sub", 2, 2, |a| arithmetic(a, i128::checked_sub, |x, y| x - y)),
    data("mul", 2, MANY, |a| arithmetic(a, i128::checked_mul, |x, y| x * y)),
    data("div", 2, 2, |a| arithmetic(a, i128::checked_div, |x, y| x / y)),
];

impl Function {
    pub(super) fn find(name: &str, arguments: usize) -> Result<Self, String> {
        let Some(&function) = FUNCTIONS.iter().find(|function| function.name == name) else {
            let known: Vec<_> = FUNCTIONS.iter().map(|function| function.name).collect();
            return Err(format!(
                "unknown function `{name}`; a field is written `.{name}`, and the functions are {}",
                known.join(", ")
            ));
        };
        let Self { least, most, .. } = function;
        if !(least..=most).contains(&arguments) {
            let more = if most == MANY { " or more" } else { "" };
            return Err(format!("`{name}` takes {least}{more} argument(s), not {arguments}"));
        }
        Ok(function)
    }
}

/// Refuses text of this length before it is built.
pub(super) fn fits(length: usize) -> Result<(), String> {
    match length > MAX_RECORD {
        true => Err(format!("the result is longer than {} MiB", MAX_RECORD >> 20)),
        false => Ok(()),
    }
}

fn ordered<'a>(args: &[Value<'a>], wanted: fn(Ordering) -> bool) -> Outcome<'a> {
    match args[0].compare(&args[1]) {
        Some(order) => Ok(Value::Bool(wanted(order))),
        None => Err(format!("cannot compare {} with {}", args[0].describe(), args[1].describe())),
    }
}

fn index<'a>(value: Value<'a>, key: &Value<'a>) -> Outcome<'a> {
    match (&value, key) {
        (Value::Missing(_), _) => Ok(value),
        (_, Value::Text(name)) => Ok(value.field(name.clone())),
        (Value::Nested(json), Value::Number(at)) if json.is_array() => {
            let element = at.parse().ok().and_then(|at| json.elements().nth(at));
            Ok(element.map_or_else(|| Value::Missing(at.clone()), Value::from))
        }
        // An eKuiper rule that sends arrays names its topic by `index . 0 "field"`, but a topic
        // here is made from each event.
        (Value::Nested(_), Value::Number(at)) if at == "0" => Ok(value),
        _ => Err(format!("cannot index {} with {}", value.describe(), key.describe())),
    }
}

fn len<'a>(args: &[Value<'a>]) -> Outcome<'a> {
    match &args[0] {
        Value::Text(text) => Ok(Value::number(text.len())),
        Value::Nested(json) => Ok(Value::number(json.elements().count() + json.members().count())),
        other => Err(format!("{} has no length", other.describe())),
    }
}

fn base64<'a>(args: &[Value<'a>]) -> Outcome<'a> {
    Ok(Value::text(base64_simd::STANDARD.encode_to_string(args[0].printed())))
}

fn from_base64<'a>(args: &[Value<'a>]) -> Outcome<'a> {
    let bytes = base64_simd::STANDARD.decode_to_vec(args[0].printed()).map_err(|_| "not base64")?;
    Ok(Value::text(String::from_utf8(bytes).map_err(|_| "the decoded bytes are not UTF-8")?))
}

fn strip<'a>(args: &[Value<'a>], cut: for<'t> fn(&'t str, &str) -> Option<&'t str>) -> Outcome<'a> {
    let text = args[1].printed();
    Ok(Value::text(cut(text, args[0].printed()).unwrap_or(text).to_owned()))
}

fn replace<'a>(args: &[Value<'a>]) -> Outcome<'a> {
    let [old, new, text] = [0, 1, 2].map(|at| args[at].printed());
    fits(text.matches(old).count().saturating_mul(new.len()))?;
    Ok(Value::text(text.replace(old, new)))
}

fn join<'a>(args: &[Value<'a>]) -> Outcome<'a> {
    let mut text = String::new();
    match &args[1] {
        Value::Nested(list) if list.is_array() => {
            for (at, element) in list.elements().enumerate() {
                text += if at == 0 { "" } else { args[0].printed() };
                text += Value::from(element).printed();
                fits(text.len())?;
            }
        }
        single => text += single.printed(),
    }
    Ok(Value::text(text))
}

/// Exact while every operand is an integer.
fn arithmetic<'a>(
    args: &[Value<'a>],
    on_ints: fn(i128, i128) -> Option<i128>,
    on_floats: fn(f64, f64) -> f64,
) -> Outcome<'a> {
    const UNDEFINED: &str = "overflow or division by zero";
    let mut result = args[0].to_number()?;
    for arg in &args[1..] {
        result = match (result, arg.to_number()?) {
            (Number::Int(a), Number::Int(b)) => Number::Int(on_ints(a, b).ok_or(UNDEFINED)?),
            (a, b) => Number::Float(on_floats(a.to_f64(), b.to_f64())),
        };
    }
    match result {
        Number::Int(n) => Ok(Value::number(n)),
        Number::Float(n) if n.is_finite() => Ok(Value::float(n)),
        Number::Float(_) => Err(UNDEFINED.into()),
    }
}
