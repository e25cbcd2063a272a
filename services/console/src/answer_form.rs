//! A form made from a step's schema, and the answer that it stands for. The step checks it.

use clew_edge::json;
use clew_protocol::{ForPerson, Problem, Result};
use clew_workflow::Wanted;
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
    /// Whether the answer must have it, but may have null, which a blank then stands for.
    is_null_if_blank: bool,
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
        match Wanted::fields(schema) {
            Some(fields) => Self::of_fields(fields),
            None => Self {
                fields: vec![Field::new(0, "Answer".into(), Wanted::whole(schema))],
                is_bare: true,
            },
        }
    }

    pub(crate) fn of_fields(fields: impl IntoIterator<Item = (String, Wanted)>) -> Self {
        let fields = fields.into_iter().enumerate();
        let fields = fields.map(|(index, (name, wanted))| Field::new(index, name, wanted));
        Self { fields: fields.collect(), is_bare: false }
    }

    /// What a person would enter to give these values.
    pub(crate) fn entries(&self, values: &Map<String, Value>) -> Vec<(String, String)> {
        let entry =
            |field: &Field| Some((field.key.clone(), field.write(values.get(&field.name)?)?));
        self.fields.iter().filter_map(entry).collect()
    }

    /// The answer that a button stands for, with what was typed. That never changes what the button
    /// means: it replaces only its `comment`.
    pub(crate) fn read_over(
        &self,
        form: &Fields,
        ready: &Map<String, Value>,
        comment: Option<&str>,
    ) -> Result<Value> {
        let Value::Object(mut answer) = self.read(form)? else { return self.read(form) };
        for (name, value) in ready {
            match answer.get(name).filter(|typed| !typed.is_null()) {
                None => drop(answer.insert(name.clone(), value.clone())),
                Some(typed) if typed == value || comment == Some(name) => {}
                Some(_) => {
                    let message =
                        format!("That button means another `{name}` than you have entered.");
                    return Err(Problem::invalid(message));
                }
            }
        }
        match self.fields.iter().find(|it| it.is_required && !answer.contains_key(&it.name)) {
            Some(blank) => {
                Err(Problem::invalid(format!("Fill in `{}` for that answer.", blank.name)))
            }
            None => Ok(answer.into()),
        }
    }

    /// Leaves out the choices that the gate's buttons make. Returns whether the rest is still a whole
    /// answer.
    pub(crate) fn make_way_for(&mut self, ForPerson { answers, comment, .. }: &ForPerson) -> bool {
        let mut is_whole = true;
        self.fields.retain_mut(|field| {
            let given: Vec<_> = answers.iter().filter_map(|(_, it)| it.get(&field.name)).collect();
            let is_chosen = match &field.control {
                Control::Choice(choices) => choices.iter().all(|(value, _)| given.contains(&value)),
                _ => false,
            };
            if comment.as_ref() == Some(&field.name) {
                // The schema describes it to an agent.
                field.description =
                    "In your own words, if you have more to say than a button does.".into();
            }
            is_whole &= !(is_chosen && field.is_required);
            !is_chosen
        });
        is_whole
    }

    pub(crate) fn read(&self, form: &Fields) -> Result<Value> {
        let mut answer = Map::new();
        for field in &self.fields {
            let value = match form.filled(&field.key) {
                Some(_) => field.read(form.text(&field.key))?,
                None if field.is_null_if_blank => Value::Null,
                None => continue,
            };
            if self.is_bare {
                return Ok(value);
            }
            answer.insert(field.name.clone(), value);
        }
        Ok(answer.into())
    }
}

impl Field {
    fn new(index: usize, name: String, wanted: Wanted) -> Self {
        let worded = |it: Value| {
            let words = it.as_str().map_or_else(|| it.to_string(), Into::into);
            (it, words)
        };
        let (null, types): (Vec<_>, Vec<_>) =
            wanted.types.iter().map(String::as_str).partition(|name| *name == "null");
        let control = match (wanted.choices, types.as_slice()) {
            (Some(values), _) => Control::Choice(values.into_iter().map(worded).collect()),
            (_, ["boolean"]) => {
                Control::Choice(vec![(true.into(), "Yes".into()), (false.into(), "No".into())])
            }
            (_, ["string"]) => Control::Text,
            (_, ["number" | "integer"]) => Control::Number,
            _ => Control::Json,
        };
        Self {
            key: format!("field{index}"),
            name,
            description: wanted.description.unwrap_or_default(),
            is_required: wanted.is_required && null.is_empty(),
            is_null_if_blank: wanted.is_required && !null.is_empty(),
            control,
        }
    }

    fn write(&self, value: &Value) -> Option<String> {
        match &self.control {
            Control::Text => value.as_str().map(Into::into),
            Control::Number => value.as_number().map(Number::to_string),
            Control::Choice(choices) => {
                Some(choices.iter().position(|(it, _)| it == value)?.to_string())
            }
            Control::Json => Some(value.to_string()),
        }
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
    fn a_control_is_found_through_references_and_beside_null() {
        let or_null = |schema| json!({"anyOf": [schema, {"type": "null"}]});
        let schema = json!({
            "properties": {
                "size": or_null(json!({"$ref": "#/$defs/Size"})),
                "note": or_null(json!({"type": "string"})),
            },
            "required": ["size"],
            "$defs": {"Size": {"type": "string", "enum": ["s", "l"]}},
        });
        let form = AnswerForm::of(Some(&schema));
        assert_eq!(
            form.read(&Fields::parse("field0=1&field1=a")),
            Ok(json!({"size": "l", "note": "a"}))
        );
        assert_eq!(form.read(&Fields::parse("field0=&field1=")), Ok(json!({"size": null})));
    }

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
