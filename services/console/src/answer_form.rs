//! A form made from a step's schema, and the answer that it stands for. The step checks it.

use clew_edge::json;
use clew_protocol::{Problem, Result};
use serde_json::{Map, Number, Value};

use crate::fields::Fields;

pub(crate) struct AnswerForm {
    pub(crate) fields: Vec<Field>,
    /// Whether its one field is the whole answer.
    is_bare: bool,
}

pub(crate) struct Field {
    /// In the form. A schema's own names could be those of our hidden fields.
    pub(crate) key: String,
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) is_required: bool,
    pub(crate) control: Control,
}

pub(crate) enum Control {
    Text,
    Number,
    /// Each value, with the words for it.
    Choice(Vec<(Value, String)>),
    Json,
}

impl AnswerForm {
    /// What was entered into such a form, whichever step it was for.
    pub(crate) fn typed_in(form: &Fields) -> impl Iterator<Item = &str> {
        let entered =
            form.pairs().filter(|(key, text)| key.starts_with("field") && !text.is_empty());
        entered.map(|(_, text)| text)
    }

    pub(crate) fn of(schema: Option<&Value>) -> Self {
        let Some(schema) = schema else { return Self { fields: Vec::new(), is_bare: false } };
        let Some(properties) = schema.get("properties").and_then(Value::as_object) else {
            return Self { fields: vec![Field::new(0, "Answer", schema, true)], is_bare: true };
        };
        let required = schema.get("required").and_then(Value::as_array);
        let fields = properties.iter().enumerate().map(|(index, (name, schema))| {
            Field::new(index, name, schema, required.into_iter().flatten().any(|it| it == name))
        });
        Self { fields: fields.collect(), is_bare: false }
    }

    pub(crate) fn read(&self, form: &Fields) -> Result<Value> {
        let mut answer = Map::new();
        for field in self.fields.iter().filter(|field| form.filled(&field.key).is_some()) {
            let value = field.read(form.text(&field.key))?;
            if self.is_bare {
                return Ok(value);
            }
            answer.insert(field.name.clone(), value);
        }
        Ok(answer.into())
    }
}

impl Field {
    fn new(index: usize, name: &str, schema: &Value, is_required: bool) -> Self {
        let text = |key| schema.get(key).and_then(Value::as_str);
        let worded =
            |it: &Value| (it.clone(), it.as_str().map_or_else(|| it.to_string(), Into::into));
        let control = match (schema.get("enum").and_then(Value::as_array), text("type")) {
            (Some(values), _) => Control::Choice(values.iter().map(worded).collect()),
            (_, Some("boolean")) => {
                Control::Choice(vec![(true.into(), "Yes".into()), (false.into(), "No".into())])
            }
            (_, Some("string")) => Control::Text,
            (_, Some("number" | "integer")) => Control::Number,
            _ => Control::Json,
        };
        let description = text("description").unwrap_or_default().into();
        Self { key: format!("field{index}"), name: name.into(), description, is_required, control }
    }

    fn read(&self, text: String) -> Result<Value> {
        let refuse = |what: &str| Problem::invalid(format!("`{}` must be {what}.", self.name));
        match &self.control {
            Control::Text => Ok(text.into()),
            Control::Number => {
                let text = text.trim();
                clew_document::check_numbers(text).map_err(|_| refuse("a number of 64 bits"))?;
                // A browser also sends numbers that JSON does not know, such as `.5` and `007`.
                let integer = text.parse().ok().and_then(Number::from_i128);
                let number = integer.or_else(|| Number::from_f64(text.parse().ok()?));
                number.map(Value::Number).ok_or_else(|| refuse("a number"))
            }
            Control::Choice(choices) => {
                let chosen = text.parse().ok().and_then(|index: usize| choices.get(index));
                chosen.map(|(value, _)| value.clone()).ok_or_else(|| refuse("one of its choices"))
            }
            Control::Json => json::parse(&text, json::MAX_DEPTH - 1)
                .map(|value| value.node().to_value())
                .map_err(|why| refuse("JSON").with_details([why.message])),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_control_gives_the_type_that_its_schema_asks_for() {
        let schema = json!({"properties": {
            "csrf": {"type": "string"}, "n": {"type": "number"}, "ok": {"type": "boolean"},
            "size": {"enum": [1, "1"]}, "list": {"type": "array"}, "spare": {"type": "string"},
        }});
        let form = AnswerForm::of(Some(&schema));
        let typed =
            Fields::parse("csrf=x&field0=1%0D%0A2&field1=.5&field2=1&field3=1&field4=[1]&field5=");
        let expected = json!({"csrf": "1\n2", "n": 0.5, "ok": false, "size": "1", "list": [1]});
        assert_eq!(form.read(&typed), Ok(expected));
        assert!(form.read(&Fields::parse("field4=[")).unwrap_err().message.contains("`list`"));
        let id = form.read(&Fields::parse("field1=18446744073709551615"));
        assert_eq!(id, Ok(json!({"n": u64::MAX})));
        for typed in
            ["field1=18446744073709551616", "field1=1e999", "field1=NaN", "field4=[1e-999]"]
        {
            assert!(form.read(&Fields::parse(typed)).is_err(), "{typed}");
        }
        let bare = AnswerForm::of(Some(&json!({"type": "string"})));
        assert_eq!(bare.read(&Fields::parse("field0=yes")), Ok(json!("yes")));
    }
}
