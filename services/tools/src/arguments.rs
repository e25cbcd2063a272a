//! A tool's arguments, read as leniently as models write them.

use clew_edge::{ignored, json};
use clew_json::{Json, Node, Number, js};
use clew_library::Reference;
use clew_protocol::{Page, Problem, Result};
use serde::de::DeserializeOwned;

/// Numbers that begin at 1, so that a 0 only fills their place. Any other 0 is a value: an
/// `expectedRevision` of 0 is a guard.
const COUNTED_FROM_ONE: [&str; 6] =
    ["at", "limit", "previewLength", "ttlMinutes", "ttlMs", "version"];
/// Objects, or lists of them, whose fields get filled in just as arguments do.
const RECORDS: [&str; 4] = ["agent", "operations", "scope", "spendLimit"];

pub(crate) struct Arguments {
    object: Json,
    /// Those that the call has asked for, whether or not they were there.
    taken: Vec<&'static str>,
    discarded: Vec<&'static str>,
}

impl Arguments {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        // The object around the arguments does not count towards their depth.
        let value = json::parse(text, json::MAX_DEPTH + 1)?;
        let object = match value.node() {
            Node::String(blank) if blank.trim().is_empty() => Json::empty_object(),
            Node::String(wrapped) => json::decode(wrapped)?.unwrap_or_default(),
            _ => value,
        };
        match object.node() {
            Node::Object(_) => Ok(Self { object, taken: Vec::new(), discarded: Vec::new() }),
            _ => Err(Problem::invalid("`arguments` must be an object.")),
        }
    }

    /// An argument that is text, left in place.
    pub(crate) fn peek(&self, name: &str) -> Option<&str> {
        self.object.get(name).filter(|_| self.is_unread(name))?.as_str()
    }

    pub(crate) fn take(&mut self, name: &'static str) -> Option<Json> {
        let value = self.is_unread(name).then(|| self.object.field(name));
        self.taken.push(name);
        value.flatten().filter(|value| !value.node().is_null())
    }

    pub(crate) fn discard(&mut self, name: &'static str) {
        self.discarded.push(name);
    }

    /// For when the call has taken all that it has a use for.
    pub(crate) fn refuse_the_rest(&self) -> Result<()> {
        let unread = self.object.node().fields().filter(|(name, _)| self.is_unread(name));
        ignored::refuse(unread, self.taken.iter().copied())
    }

    fn is_unread(&self, name: &str) -> bool {
        !self.taken.contains(&name) && !self.discarded.contains(&name)
    }

    /// Models that must fill in every argument send a blank for those they have no use for. It
    /// counts as left out, unless it is a value of the argument.
    pub(crate) fn optional<T: DeserializeOwned>(
        &mut self,
        name: &'static str,
    ) -> Result<Option<T>> {
        let Some(mut value) = self.take(name) else { return Ok(None) };
        let is_record = RECORDS.contains(&name);
        if is_record {
            value = without_blank_fields(decoded(&value)?.unwrap_or(value).node());
        }
        let is_blank = ignored::is_blank(value.node());
        if (is_blank && COUNTED_FROM_ONE.contains(&name)) || (is_record && is_empty(value.node())) {
            return Ok(None);
        }
        match read(name, &value) {
            Err(_) if is_blank => Ok(None),
            read => read.or_else(|problem| read_as_text(name, &value).ok_or(problem)).map(Some),
        }
    }

    pub(crate) fn or_default<T: DeserializeOwned + Default>(
        &mut self,
        name: &'static str,
    ) -> Result<T> {
        Ok(self.optional(name)?.unwrap_or_default())
    }

    pub(crate) fn required<T: DeserializeOwned>(&mut self, name: &'static str) -> Result<T> {
        let missing = || Problem::invalid(format!("`{name}` is required. Add it."));
        let value = self.take(name).ok_or_else(missing)?;
        read(name, &value).or_else(|problem| match value.node() {
            Node::String(text) if text.trim().is_empty() => Err(missing()),
            _ => read_as_text(name, &value).ok_or(problem),
        })
    }

    /// Text that names something, for which blank is the same as absent.
    pub(crate) fn name(&mut self, name: &'static str) -> Result<Option<String>> {
        Ok(self.optional::<String>(name)?.filter(|text| !text.trim().is_empty()))
    }

    /// A list, or a single item in its place.
    pub(crate) fn list<T: DeserializeOwned>(&mut self, name: &'static str) -> Result<Vec<T>> {
        Ok(self.optional_list(name)?.unwrap_or_default())
    }

    /// For where an empty list means something else than none. Only `[]` is the empty one.
    pub(crate) fn optional_list<T: DeserializeOwned>(
        &mut self,
        name: &'static str,
    ) -> Result<Option<Vec<T>>> {
        let Some(value) = self.take(name) else { return Ok(None) };
        let mut list = match value.node() {
            Node::String(text) if text.trim_start().starts_with(['[', '"', '`']) => {
                json::decode(text)?.unwrap_or(value)
            }
            _ => value,
        };
        match list.node() {
            Node::Array(items) if items.is_empty() => return Ok(Some(Vec::new())),
            Node::Array(items) if items.iter().all(is_empty) => return Ok(None),
            Node::Array(_) => {}
            Node::String(text) if text.trim_start().starts_with('[') => {}
            single if is_filler(single) => return Ok(None),
            single => list = Json::array([single]),
        }
        if RECORDS.contains(&name) {
            list = without_blank_fields(list.node());
        }
        read(name, &list).or_else(|problem| read_as_text(name, &list).ok_or(problem)).map(Some)
    }

    pub(crate) fn page(&mut self) -> Result<Page> {
        Page::new(self.optional("limit")?, self.optional("offset")?)
    }

    /// For a list whose pages have another size unless the caller says.
    pub(crate) fn page_of(&mut self, usual: u32) -> Result<Page> {
        Page::new(self.optional("limit")?.or(Some(usual)), self.optional("offset")?)
    }
}

/// The value as it is, else what it holds if it is a string. Text is never decoded where text fits.
fn read<T: DeserializeOwned>(name: &str, value: &Json) -> Result<T> {
    json::typed(name, value.clone()).or_else(|problem| {
        let meant = match value.node() {
            // 20.0 is an integer to JSON Schema.
            Node::Number(Number::Float(n)) if n.fract() == 0.0 && n.abs() < 1e15 => {
                Some(Node::Number((n as i64).into()).into())
            }
            _ => decoded(value)?,
        };
        json::typed(name, meant.ok_or(problem)?)
    })
}

fn decoded(value: &Json) -> Result<Option<Json>> {
    value.node().as_str().map_or(Ok(None), json::decode)
}

/// Models and clients drop the quotes of a text that looks like a number, also in a list.
fn read_as_text<T: DeserializeOwned>(name: &str, value: &Json) -> Option<T> {
    let spelled = |value: Node<'_>| match value {
        Node::Number(_) => Json::from(&*js::to_text(value)),
        _ => value.into(),
    };
    let text = match value.node() {
        Node::Number(_) => spelled(value.node()),
        Node::Array(items) => Json::array(items.iter().map(spelled)),
        _ => return None,
    };
    json::typed(name, text).ok()
}

fn without_blank_fields(value: Node<'_>) -> Json {
    match value {
        Node::Array(records) => Json::array(records.iter().map(without_blank_fields)),
        Node::Object(fields) => Json::object(fields.iter().filter(|(_, it)| !is_filler(*it))),
        _ => value.into(),
    }
}

/// Unlike a blank, this is never a text such as `"0"`, which may be meant.
fn is_filler(value: Node<'_>) -> bool {
    match value {
        Node::String(_) | Node::Array(_) => is_empty(value),
        _ => ignored::is_blank(value),
    }
}

/// Whether it holds no text and no number.
fn is_empty(value: Node<'_>) -> bool {
    match value {
        Node::String(text) => text.trim().is_empty(),
        Node::Bool(_) | Node::Number(_) => false,
        _ => value.children().all(is_empty),
    }
}

pub(crate) fn reference(given: &mut Arguments) -> Result<Reference> {
    Reference::parse(&given.required::<String>("workflowId")?)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn arguments(value: Value) -> Arguments {
        Arguments::parse(&value.to_string()).unwrap()
    }

    #[test]
    fn a_string_is_decoded_only_where_no_string_fits() {
        let mut given =
            arguments(json!({"limit": "8", "offset": 2.0, "note": "8", "flag": "true"}));
        assert_eq!(given.page(), Ok(Page { limit: 8, offset: 2 }));
        assert_eq!(given.required::<String>("note").unwrap(), "8");
        assert_eq!(given.required::<bool>("flag"), Ok(true));
    }

    #[test]
    fn a_list_may_be_one_item_or_a_string() {
        for topic in [json!("a"), json!(["a"]), json!("['a']")] {
            assert_eq!(arguments(json!({"topic": topic})).list::<String>("topic").unwrap(), ["a"]);
        }
    }

    #[test]
    fn a_blank_is_left_out_unless_it_is_a_value() {
        for blank in [json!(""), json!(" "), json!(0), json!(false), json!([]), json!(null)] {
            let mut given =
                arguments(json!({"limit": blank, "search": blank, "agent": {"os": blank}}));
            assert_eq!(given.page(), Ok(Page { limit: 20, offset: 0 }), "{blank}");
            assert_eq!(given.name("search"), Ok(None), "{blank}");
            assert_eq!(given.optional::<Value>("agent"), Ok(None), "{blank}");
        }
        for zero in [json!(0), json!(0.0), json!("0")] {
            let guard = arguments(json!({"expectedRevision": zero})).optional("expectedRevision");
            assert_eq!(guard, Ok(Some(0)), "{zero}");
        }
        let mut given = arguments(json!({"scope": {"kind": "0", "stacks": [""]}, "note": ""}));
        assert_eq!(given.optional("scope"), Ok(Some(json!({"kind": "0"}))));
        assert_eq!(given.required::<String>("note").unwrap(), "");
    }

    #[test]
    fn only_an_empty_list_is_empty() {
        let tags = |tags| arguments(json!({"tags": tags})).optional_list::<String>("tags").unwrap();
        for blank in [json!(""), json!(0), json!([""]), json!({})] {
            assert_eq!(tags(blank), None);
        }
        assert_eq!([tags(json!([])), tags(json!("[]"))], [Some(vec![]), Some(vec![])]);
    }

    #[test]
    fn a_number_is_text_where_text_is_wanted() {
        let mut given =
            arguments(json!({"key": 0, "id": u64::MAX, "tags": ["a", 0, 1.5], "tag": 7}));
        assert_eq!(given.required::<String>("key").unwrap(), "0");
        assert_eq!(given.name("id"), Ok(Some(u64::MAX.to_string())));
        assert_eq!(given.list::<String>("tags").unwrap(), ["a", "0", "1.5"]);
        assert_eq!(given.list::<String>("tag").unwrap(), ["7"]);
    }

    #[test]
    fn an_error_names_the_field() {
        let mut given = arguments(json!({"rows": [[1], [2, "x"]], "gone": null}));
        let problem = given.required::<Vec<Vec<u8>>>("rows").unwrap_err();
        assert!(problem.message.starts_with("`rows[1][1]` is not valid"), "{problem}");
        assert_eq!(
            given.required::<u8>("gone").unwrap_err().message,
            "`gone` is required. Add it."
        );
    }
}
