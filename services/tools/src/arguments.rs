//! A tool's arguments, read as leniently as models write them.

use clew_edge::{ignored, json};
use clew_json::{Json, Node, Number};
use clew_library::Reference;
use clew_protocol::{Page, Problem, Result};
use serde::de::DeserializeOwned;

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
        let value = self.has(name).then(|| self.object.field(name));
        self.taken.push(name);
        value.flatten()
    }

    pub(crate) fn discard(&mut self, name: &'static str) {
        self.discarded.push(name);
    }

    /// For when the call has taken all that it has a use for.
    pub(crate) fn refuse_the_rest(&self) -> Result<()> {
        let unread = self.object.node().fields().filter(|(name, _)| self.is_unread(name));
        ignored::refuse(unread, self.taken.iter().copied())
    }

    /// Models that must fill in every argument send `null` for those they have no use for.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.is_unread(name) && self.object.get(name).is_some_and(|value| !value.is_null())
    }

    fn is_unread(&self, name: &str) -> bool {
        !self.taken.contains(&name) && !self.discarded.contains(&name)
    }

    pub(crate) fn optional<T: DeserializeOwned>(
        &mut self,
        name: &'static str,
    ) -> Result<Option<T>> {
        self.take(name).map(|value| read(name, &value)).transpose()
    }

    pub(crate) fn or_default<T: DeserializeOwned + Default>(
        &mut self,
        name: &'static str,
    ) -> Result<T> {
        Ok(self.optional(name)?.unwrap_or_default())
    }

    pub(crate) fn required<T: DeserializeOwned>(&mut self, name: &'static str) -> Result<T> {
        self.optional(name)?
            .ok_or_else(|| Problem::invalid(format!("`{name}` is required. Add it.")))
    }

    /// Text that names something, for which blank is the same as absent.
    pub(crate) fn name(&mut self, name: &'static str) -> Result<Option<String>> {
        Ok(self.optional::<String>(name)?.filter(|text| !text.trim().is_empty()))
    }

    /// A list, or a single item in its place.
    pub(crate) fn list<T: DeserializeOwned>(&mut self, name: &'static str) -> Result<Vec<T>> {
        let Some(value) = self.take(name) else { return Ok(Vec::new()) };
        match value.node() {
            Node::String(text) if text.trim().is_empty() => Ok(Vec::new()),
            Node::String(text) if !text.trim_start().starts_with(['[', '"']) => {
                Ok(vec![json::typed(name, text)?])
            }
            _ => read(name, &value),
        }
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
            Node::String(text) => json::decode(text)?,
            // 20.0 is an integer to JSON Schema.
            Node::Number(Number::Float(n)) if n.fract() == 0.0 && n.abs() < 1e15 => {
                Some(Node::Number((n as i64).into()).into())
            }
            _ => None,
        };
        json::typed(name, meant.ok_or(problem)?)
    })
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
