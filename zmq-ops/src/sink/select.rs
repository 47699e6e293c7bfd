//! rekuiper's ways to send less than the whole event.

use crate::json::view::key_is;
use crate::json::{Json, write};

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Select {
    pub(crate) data_field: Option<String>,
    /// If there are any, only these, in this order.
    pub(crate) fields: Vec<String>,
    pub(crate) excluded: Vec<String>,
    pub(crate) drop_nulls: bool,
    pub(crate) omit_empty: bool,
}

impl Select {
    /// The chosen part of `event`, built in `out`, unless that is not to be sent.
    pub(super) fn apply<'a>(&self, event: Json<'_>, out: &'a mut Vec<u8>) -> Option<Json<'a>> {
        let null = Json::trusted("null");
        let data = self.data_field.as_ref().map_or(event, |name| {
            event.get(name).unwrap_or_else(|| {
                tracing::warn!("an event has no field {name:?}, which dataField names");
                null
            })
        });
        out.clear();
        if self.fields.is_empty() || !data.is_object() {
            self.copy(data, &self.excluded, out);
        } else {
            out.push(b'{');
            for name in self.fields.iter().filter(|name| !self.excluded.contains(name)) {
                write::string(out, name);
                out.push(b':');
                self.copy(data.get(name).unwrap_or(null), &[], out);
                out.push(b',');
            }
            close(out, b'}');
        }
        let is_empty = matches!(&out[..], b"{}" | b"[]" | b"null");
        (!(self.omit_empty && is_empty)).then(|| Json::built(out))
    }

    fn copy(&self, value: Json<'_>, excluded: &[String], out: &mut Vec<u8>) {
        if value.is_object() && (self.drop_nulls || !excluded.is_empty()) {
            out.push(b'{');
            for (key, member) in value.members() {
                if (self.drop_nulls && member.text == "null")
                    || excluded.iter().any(|name| key_is(key, name))
                {
                    continue;
                }
                for part in ["\"", key, "\":"] {
                    out.extend_from_slice(part.as_bytes());
                }
                self.copy(member, &[], out);
                out.push(b',');
            }
            close(out, b'}');
        } else if value.is_array() && self.drop_nulls {
            out.push(b'[');
            for element in value.elements() {
                self.copy(element, &[], out);
                out.push(b',');
            }
            close(out, b']');
        } else {
            out.extend_from_slice(value.text.as_bytes());
        }
    }
}

fn close(out: &mut Vec<u8>, bracket: u8) {
    out.pop_if(|last| *last == b',');
    out.push(bracket);
}
