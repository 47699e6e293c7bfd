//! RFC 3164 and RFC 5424. Values stay as they were written: no guessed types, no invented year.

mod structured;

use super::Events;
use crate::json::{JsonError, write};

/// A line, up to the text that later lines may continue.
struct Header<'a> {
    priority: Option<u8>,
    timestamp: Option<&'a str>,
    hostname: Option<&'a str>,
    app_name: Option<&'a str>,
    process_id: Option<&'a str>,
    /// Only in RFC 5424.
    modern: Option<Modern<'a>>,
    text: Option<&'a str>,
}

struct Modern<'a> {
    message_id: Option<&'a str>,
    data: structured::Data<'a>,
}

pub(super) fn parse<'a>(lines: impl Iterator<Item = &'a [u8]>, events: &mut Events) {
    let mut open: Option<Header<'a>> = None;
    let mut continued = Vec::new();
    let close =
        |header: &mut Option<Header<'_>>, continued: &mut Vec<&str>, events: &mut Events| {
            if let Some(header) = header {
                events.add_with(|out| header.write(continued, out));
            }
            continued.clear();
        };
    for line in lines.filter(|line| !line.trim_ascii().is_empty()) {
        let Ok(text) = simdutf8::basic::from_utf8(line) else {
            close(&mut open, &mut continued, events);
            open = None;
            events.reject(line, JsonError::Utf8);
            continue;
        };
        match Header::parse(text) {
            None if open.is_some() => continued.push(text),
            None => events.add_text(br#"{"syslog_message":"#, text),
            header => {
                close(&mut open, &mut continued, events);
                open = header;
            }
        }
    }
    close(&mut open, &mut continued, events);
}

impl<'a> Header<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let Some(rest) = line.strip_prefix('<') else {
            return Self::bsd(None, line);
        };
        let (digits, rest) = split_while(rest, |byte| byte.is_ascii_digit());
        let priority = digits.parse().ok().filter(|&n| n <= 191 && digits.len() <= 3)?;
        let rest = rest.strip_prefix('>')?;
        match rest.strip_prefix("1 ") {
            Some(rest) => Self::modern(priority, rest),
            None => Self::bsd(Some(priority), rest.trim_ascii_start()),
        }
    }

    fn modern(priority: u8, mut rest: &'a str) -> Option<Self> {
        let mut field = || {
            let value;
            (value, rest) = word(rest);
            (!value.is_empty()).then(|| unless_nil(value))
        };
        let (timestamp, hostname, app_name) = (field()?, field()?, field()?);
        let (process_id, message_id) = (field()?, field()?);
        if timestamp.is_some_and(|text| !has_shape(text, ISO_TIME)) {
            return None;
        }
        let mut data = structured::Data::new();
        let rest = structured::parse(rest, &mut data)?;
        let text = if rest.is_empty() { None } else { Some(rest.strip_prefix(' ')?) };
        let text = text.map(|text| text.strip_prefix('\u{feff}').unwrap_or(text));
        let modern = Some(Modern { message_id, data });
        Some(Self {
            priority: Some(priority),
            timestamp,
            hostname,
            app_name,
            process_id,
            modern,
            text,
        })
    }

    fn bsd(priority: Option<u8>, line: &'a str) -> Option<Self> {
        let timestamp = timestamp_len(line).map(|len| &line[..len]);
        if priority.is_none() && timestamp.is_none() {
            return None;
        }
        let rest = line[timestamp.map_or(0, str::len)..].trim_start_matches(':').trim_ascii_start();
        let (hostname, tagged, rest) = match (tag(rest), word(rest)) {
            (None, (host, after)) => match tag(after) {
                None if timestamp.is_none() => (None, None, rest),
                tagged => (unless_nil(host), tagged, after),
            },
            (tagged, _) => (None, tagged, rest),
        };
        let (app_name, process_id, text) = tagged.unwrap_or(("", "", rest));
        let (app_name, process_id) = (unless_nil(app_name), unless_nil(process_id));
        Some(Self {
            priority,
            timestamp,
            hostname,
            app_name,
            process_id,
            modern: None,
            text: Some(text),
        })
    }

    fn write(&mut self, continued: &[&str], out: &mut Vec<u8>) {
        out.extend_from_slice(br#"{"facility":"#);
        small_number(out, self.priority.map(|priority| priority >> 3));
        out.extend_from_slice(br#","severity":"#);
        small_number(out, self.priority.map(|priority| priority & 7));
        if self.modern.is_some() {
            out.extend_from_slice(br#","version":1"#);
        }
        member(out, r#","timestamp":"#, self.timestamp);
        member(out, r#","hostname":"#, self.hostname);
        member(out, r#","app_name":"#, self.app_name);
        member(out, r#","process_id":"#, self.process_id);
        let mut key = r#","content":"#;
        if let Some(modern) = &mut self.modern {
            member(out, r#","message_id":"#, modern.message_id);
            out.extend_from_slice(br#","structured_data":"#);
            structured::write(out, &mut modern.data);
            key = r#","message":"#;
        }
        if continued.is_empty() {
            member(out, key, self.text);
        } else {
            let lines: Vec<_> = self.text.iter().chain(continued).copied().collect();
            member(out, key, Some(&lines.join("\n")));
        }
        out.push(b'}');
    }
}

const ISO_TIME: &[u8] = b"0000-00-00T00:00:00";

/// Whether `text` starts like `shape`, in which `0` is any digit.
fn has_shape(text: &str, shape: &[u8]) -> bool {
    let fits =
        |(byte, &wanted): (u8, &u8)| byte == wanted || (wanted == b'0' && byte.is_ascii_digit());
    text.len() >= shape.len() && text.bytes().zip(shape).all(fits)
}

/// The length of `Mar  7 09:15:02`, with or without a year and a fraction, or of an ISO time.
fn timestamp_len(line: &str) -> Option<usize> {
    const MONTHS: [&str; 12] =
        ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
    if has_shape(line, ISO_TIME) {
        return Some(word(line).0.trim_end_matches(':').len());
    }
    let (month, rest) = line.split_at_checked(3)?;
    let (day, mut rest) = word(rest.strip_prefix(' ')?.trim_ascii_start());
    if !MONTHS.contains(&month) || !matches!(day.parse(), Ok(1..=31_u8)) {
        return None;
    }
    if has_shape(rest, b"0000 ") {
        rest = &rest[5..];
    }
    rest = has_shape(rest, b"00:00:00").then(|| &rest[8..])?;
    if has_shape(rest, b".0") {
        rest = split_while(&rest[1..], |byte| byte.is_ascii_digit()).1;
    }
    matches!(rest.bytes().next(), None | Some(b' ' | b':')).then_some(line.len() - rest.len())
}

/// Splits `sshd[812]: text` or `sshd: text` into name, process and text.
fn tag(text: &str) -> Option<(&str, &str, &str)> {
    let (name, rest) = split_while(text, |byte| !matches!(byte, b' ' | b':' | b'['));
    let (process, rest) = match rest.strip_prefix('[') {
        Some(rest) => {
            let (process, rest) = split_while(rest, |byte| !matches!(byte, b' ' | b']'));
            let rest = rest.strip_prefix(']')?;
            (process, rest.strip_prefix(':').unwrap_or(rest))
        }
        // `fe80::1` is a host.
        None if word(text).0[name.len()..].matches(':').nth(1).is_some() => return None,
        None => ("", rest.strip_prefix(':').filter(|rest| !rest.starts_with("//"))?),
    };
    (!name.is_empty()).then(|| (name, process, rest.strip_prefix(' ').unwrap_or(rest)))
}

/// `keep` must accept either every byte beyond ASCII or none.
#[inline]
fn split_while(text: &str, mut keep: impl FnMut(u8) -> bool) -> (&str, &str) {
    text.split_at(text.bytes().position(|byte| !keep(byte)).unwrap_or(text.len()))
}

/// What comes before the first space, and what comes after it.
#[inline]
fn word(text: &str) -> (&str, &str) {
    let (word, rest) = split_while(text, |byte| byte != b' ');
    (word, rest.get(1..).unwrap_or_default())
}

fn unless_nil(text: &str) -> Option<&str> {
    (!matches!(text, "" | "-")).then_some(text)
}

#[inline]
fn member(out: &mut Vec<u8>, key: &str, value: Option<&str>) {
    out.extend_from_slice(key.as_bytes());
    match value {
        Some(text) => write::string(out, text),
        None => out.extend_from_slice(b"null"),
    }
}

fn small_number(out: &mut Vec<u8>, below_100: Option<u8>) {
    match below_100 {
        Some(n @ 10..) => out.extend_from_slice(&[b'0' + n / 10, b'0' + n % 10]),
        Some(n) => out.push(b'0' + n),
        None => out.extend_from_slice(b"null"),
    }
}
