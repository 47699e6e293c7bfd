//! Go's `printf`, for the verbs that suit JSON values. Where Go would print `%!d(string=…)` into
//! the message, this fails.

use super::escape;
use super::functions::fits;
use super::value::{Number, Value};
use crate::json::Quoting;

const MAX_WIDTH: usize = 1024;

struct Directive<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    verb: char,
}

/// A format that is JSON has its arguments escaped, as a template that is JSON has.
pub(super) fn printf(mut format: &str, args: &[Value<'_>]) -> Result<String, String> {
    let mut quoting = is_json(format)?.then_some(Quoting::Outside);
    let (mut out, mut args) = (Vec::with_capacity(format.len() + 32), args.iter());
    while let Some((text, directive)) = Directive::next(&mut format)? {
        out.extend_from_slice(text.as_bytes());
        quoting = quoting.map(|quoting| quoting.after(text.as_bytes()));
        if directive.verb == '%' {
            out.push(b'%');
            continue;
        }
        let printed = directive.print(args.next().ok_or("too few arguments for the format")?)?;
        match quoting {
            Some(quoting) => escape::write(&mut out, &printed, quoting)?,
            None => out.extend_from_slice(printed.as_bytes()),
        }
        fits(out.len())?;
    }
    if args.next().is_some() {
        return Err("too many arguments for the format".into());
    }
    Ok(String::from_utf8(out).expect("escaping swaps ASCII for ASCII") + format)
}

fn is_json(mut format: &str) -> Result<bool, String> {
    if !format.trim_ascii_start().starts_with(['{', '[']) {
        return Ok(false);
    }
    let mut outline = String::new();
    while let Some((text, _)) = Directive::next(&mut format)? {
        outline.extend(text.chars().chain([escape::PRINTED]));
    }
    Ok(escape::is_json_outline(&(outline + format)))
}

impl<'a> Directive<'a> {
    /// Takes the next directive off `format`, with the text before it.
    fn next(format: &mut &'a str) -> Result<Option<(&'a str, Self)>, String> {
        let Some((text, rest)) = format.split_once('%') else {
            return Ok(None);
        };
        *format = rest;
        let mut take = |set: &str| {
            let len = format.bytes().take_while(|byte| set.as_bytes().contains(byte)).count();
            let taken;
            (taken, *format) = format.split_at(len);
            taken
        };
        let size = |digits: &str| match digits.parse() {
            Ok(size) if size <= MAX_WIDTH => Ok(size),
            _ if digits.is_empty() => Ok(0),
            _ => Err(format!("a width or precision is more than {MAX_WIDTH}")),
        };
        let flags = take("+- 0");
        let width = size(take("0123456789"))?;
        let precision = if take(".").is_empty() { None } else { Some(size(take("0123456789"))?) };
        let verb = format.chars().next().ok_or("the format ends in `%`")?;
        *format = &format[verb.len_utf8()..];
        Ok(Some((text, Self { flags, width, precision, verb })))
    }

    fn print(&self, value: &Value<'_>) -> Result<String, String> {
        value.warn_if_missing();
        let (sign, mut body) = match (self.verb, value) {
            ('v' | 's' | 't', _) | (_, Value::Missing(_)) => ("", self.shortened(value)),
            ('q', _) => ("", Value::text(self.shortened(value)).to_json()),
            ('x' | 'X', Value::Text(text)) => {
                ("", text.bytes().map(|b| format!("{b:02x}")).collect())
            }
            _ => {
                let number = value.to_number()?;
                (self.sign(number), self.magnitude(number)?)
            }
        };
        if self.verb == 'X' {
            body.make_ascii_uppercase();
        }
        let room = self.width.saturating_sub(sign.len() + body.chars().count());
        Ok(match room {
            0 if sign.is_empty() => body,
            _ if self.flags.contains('-') => [sign, &body, &" ".repeat(room)].concat(),
            _ if self.flags.contains('0') => [sign, &"0".repeat(room), &body].concat(),
            _ => [&" ".repeat(room), sign, &body].concat(),
        })
    }

    fn shortened(&self, value: &Value<'_>) -> String {
        match (value, self.precision) {
            (Value::Text(text), Some(most)) => text.chars().take(most).collect(),
            _ => value.printed().to_owned(),
        }
    }

    fn sign(&self, number: Number) -> &'static str {
        match number.to_f64() < 0.0 {
            true => "-",
            false => ["+", " "].into_iter().find(|sign| self.flags.contains(sign)).unwrap_or(""),
        }
    }

    fn magnitude(&self, number: Number) -> Result<String, String> {
        let float = number.to_f64().abs();
        let int = || match number {
            Number::Int(n) => Ok(n.unsigned_abs()),
            Number::Float(_) if float.fract() == 0.0 && float < 1e38 => Ok(float as u128),
            Number::Float(_) => Err(format!("`%{}` needs a whole number", self.verb)),
        };
        let (digits, decimals) = (self.precision.unwrap_or(0), self.precision.unwrap_or(6));
        Ok(match self.verb {
            'd' => format!("{:0digits$}", int()?),
            'x' | 'X' => format!("{:0digits$x}", int()?),
            'f' => format!("{float:.decimals$}"),
            other => return Err(format!("no verb {other:?}; there are v, s, q, t, d, x, X and f")),
        })
    }
}
