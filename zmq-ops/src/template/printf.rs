//! Go's `printf`, for the verbs that suit JSON values. Where Go would print `%!d(string=…)` into
//! the message, this fails.

use super::functions::fits;
use super::value::{Number, Value};

const MAX_WIDTH: usize = 1024;

struct Directive<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    verb: char,
}

pub(super) fn printf(mut format: &str, args: &[Value<'_>]) -> Result<String, String> {
    let (mut out, mut args) = (String::with_capacity(format.len() + 32), args.iter());
    while let Some((text, rest)) = format.split_once('%') {
        out += text;
        format = rest;
        let directive = Directive::parse(&mut format)?;
        match directive.verb {
            '%' => out.push('%'),
            _ => {
                directive.write(args.next().ok_or("too few arguments for the format")?, &mut out)?
            }
        }
        fits(out.len())?;
    }
    if args.next().is_some() {
        return Err("too many arguments for the format".into());
    }
    Ok(out + format)
}

impl<'a> Directive<'a> {
    fn parse(format: &mut &'a str) -> Result<Self, String> {
        let mut take = |set: &str| {
            let taken;
            (taken, *format) = format.split_at(
                format
                    .bytes()
                    .position(|byte| !set.bytes().any(|wanted| wanted == byte))
                    .unwrap_or(format.len()),
            );
            taken
        };
        let size = |digits: &str| match digits.parse() {
            Ok(size) if size <= MAX_WIDTH => Ok(size),
            _ if digits.is_empty() => Ok(0),
            _ => Err(format!("a width or precision is more than {MAX_WIDTH}")),
        };
        let flags = take("+- 0#");
        let width = size(take("0123456789"))?;
        let precision = if take(".").is_empty() { None } else { Some(size(take("0123456789"))?) };
        let verb = format.chars().next().ok_or("the format ends in `%`")?;
        *format = &format[verb.len_utf8()..];
        Ok(Self { flags, width, precision, verb })
    }

    fn write(&self, value: &Value<'_>, out: &mut String) -> Result<(), String> {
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
        if matches!(self.verb, 'X' | 'E' | 'G') {
            body.make_ascii_uppercase();
        }
        let room = self.width.saturating_sub(sign.len() + body.chars().count());
        if room == 0 {
            out.extend([sign, &body]);
        } else if self.flags.contains('-') {
            out.extend([sign, &body, &" ".repeat(room)]);
        } else if self.flags.contains('0') {
            out.extend([sign, &"0".repeat(room), &body]);
        } else {
            out.extend([&" ".repeat(room), sign, &body]);
        }
        Ok(())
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
        let base = |mark| if self.flags.contains('#') { mark } else { "" };
        Ok(match self.verb {
            'd' => format!("{:0digits$}", int()?),
            'b' => format!("{}{:0digits$b}", base("0b"), int()?),
            'o' => format!("{}{:0digits$o}", base("0"), int()?),
            'x' | 'X' => format!("{}{:0digits$x}", base("0x"), int()?),
            'f' | 'F' => format!("{float:.decimals$}"),
            'e' | 'E' => go_exponent(format!("{float:.decimals$e}")),
            'g' | 'G' => self.general(float),
            other => return Err(format!("unknown verb {other:?}")),
        })
    }

    /// `%g`: the shortest digits, with an exponent only for very large and very small numbers.
    fn general(&self, float: f64) -> String {
        let digits = self.precision.map(|digits| digits.max(1));
        let rounded =
            digits.and_then(|n| format!("{float:.*e}", n - 1).parse().ok()).unwrap_or(float);
        let limit = 10_f64.powi(digits.unwrap_or(21) as i32);
        match rounded == 0.0 || (1e-4..limit).contains(&rounded) {
            true => rounded.to_string(),
            false => go_exponent(format!("{rounded:e}")),
        }
    }
}

/// Rewrites Rust's `1.5e3` as Go's `1.5e+03`.
fn go_exponent(text: String) -> String {
    match text.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ => text,
    }
}
