//! Typed access to a definition that reports every fault of shape, each at its place.
//!
//! A value of the wrong shape yields a placeholder, so that reading goes on. What was built from
//! placeholders is never used: a shape error discards the whole workflow.

use std::{
    cell::{Cell, RefCell},
    ops::RangeInclusive,
    time::Duration,
};

use clew_json::js;
use serde_json::{Map, Value};

use crate::{
    definition::Text,
    fault::{Fault, Located, Place, Report, Severity},
    template::Template,
    text::{Scanner, clip, list, suggest},
};

#[derive(Debug, Default)]
pub struct Findings {
    report: RefCell<Report>,
    is_misshapen: Cell<bool>,
}

impl Findings {
    pub fn has_errors(&self) -> bool {
        !self.report.borrow().is_valid()
    }

    /// The report, and whether the definition has the right shape.
    pub fn finish(self) -> (Report, bool) {
        (self.report.into_inner(), !self.is_misshapen.get())
    }
}

#[derive(Debug, Clone)]
pub struct Field<'a> {
    /// `None` for a missing field, which has been reported already.
    pub value: Option<&'a Value>,
    pub(crate) place: Place,
    findings: &'a Findings,
}

impl<'a> Field<'a> {
    pub fn root(value: &'a Value, findings: &'a Findings) -> Self {
        Self { value: Some(value), place: Place::default(), findings }
    }

    /// Reports a fault after which the workflow cannot be compiled.
    pub(super) fn misshapen(&self, code: &'static str, message: &str, fix: &str) {
        self.findings.is_misshapen.set(true);
        self.error(code, message, fix);
    }

    pub fn error(&self, code: &'static str, message: &str, fix: &str) {
        self.report(Severity::Error, || self.place.fault(code, message, fix));
    }

    pub fn warn(&self, code: &'static str, message: &str, fix: &str) {
        self.report(Severity::Warning, || self.place.fault(code, message, fix));
    }

    pub(crate) fn report(&self, severity: Severity, fault: impl FnOnce() -> Fault) {
        if self.value.is_some() {
            self.findings.report.borrow_mut().add(severity, fault);
        }
    }

    /// Reports that a value of the right type is not `expected`, unless it is.
    pub fn ensure(&self, is_acceptable: bool, expected: &str) {
        if !is_acceptable {
            let message = format!("{} must be {expected}.", self.place.name());
            self.error("invalid-value", &message, &format!("Make it {expected}."));
        }
    }

    pub(super) fn located<T>(&self, item: T) -> Located<T> {
        Located { item, place: self.place.clone() }
    }

    fn child(&self, key: impl std::fmt::Display, value: Option<&'a Value>) -> Self {
        Self { value, place: self.place.at(key), findings: self.findings }
    }

    fn typed<T>(&self, expected: &str, cast: impl FnOnce(&'a Value) -> Option<T>) -> Option<T> {
        let value = self.value?;
        let typed = cast(value);
        if typed.is_none() {
            let message = format!(
                "{} must be {expected}, and is {}.",
                self.place.name(),
                js::of_tree(value, js::kind)
            );
            self.misshapen("wrong-type", &message, &format!("Make it {expected}."));
        }
        typed
    }

    pub fn string(&self) -> &'a str {
        self.string_that(|_| true, "")
    }

    pub fn string_that(&self, accept: impl FnOnce(&str) -> bool, expected: &str) -> &'a str {
        let text = self.typed("a string", Value::as_str);
        self.ensure(text.is_none_or(accept), expected);
        text.unwrap_or_default()
    }

    pub fn filled_string(&self) -> &'a str {
        self.string_that(|text| !text.trim().is_empty(), "a text that is not blank")
    }

    pub(super) fn name(&self) -> Located<String> {
        self.located(self.filled_string().to_owned())
    }

    pub fn one_of(&self, options: &[&str]) -> &'a str {
        self.string_that(|text| options.contains(&text), &format!("one of {}", options.join(", ")))
    }

    pub(super) fn template(&self) -> Text {
        self.located(Template::parse(self.string()))
    }

    pub fn boolean(&self) -> bool {
        self.typed("true or false", Value::as_bool).unwrap_or_default()
    }

    pub fn integer(&self, range: RangeInclusive<u32>) -> u32 {
        let (min, max) = (*range.start(), *range.end());
        let number = self.typed("a number", |value| value.is_number().then_some(value));
        let integer =
            number.and_then(|it| js::of_tree(it, js::as_index)).and_then(|n| u32::try_from(n).ok());
        let integer = integer.filter(|n| range.contains(n));
        self.ensure(
            number.is_none() || integer.is_some(),
            &format!("a whole number from {min} to {max}"),
        );
        integer.unwrap_or(min)
    }

    pub fn items(&self) -> Vec<Self> {
        self.items_within(0..=usize::MAX)
    }

    pub(super) fn items_within(&self, count: RangeInclusive<usize>) -> Vec<Self> {
        let Some(items) = self.typed("an array", Value::as_array) else { return Vec::new() };
        self.ensure(items.len() >= *count.start(), "an array that is not empty");
        self.ensure(
            items.len() <= *count.end(),
            &format!("an array of at most {} items", count.end()),
        );
        items.iter().enumerate().map(|(index, item)| self.child(index, Some(item))).collect()
    }

    pub fn entries(&self) -> Vec<(&'a str, Self)> {
        let fields = self.typed("an object", Value::as_object).into_iter().flatten();
        fields.map(|(key, value)| (key.as_str(), self.child(key, Some(value)))).collect()
    }

    pub(super) fn object(&self) -> Object<'a> {
        let fields = self.typed("an object", Value::as_object);
        Object { field: self.clone(), fields, asked: RefCell::default() }
    }

    /// Reads an object that has no fields but those that `read` asks for.
    pub fn closed_object<T>(&self, read: impl FnOnce(&Object<'a>) -> T) -> T {
        self.read_object(Severity::Error, read)
    }

    /// Reads an object, and warns of the fields that `read` does not ask for.
    pub(super) fn open_object<T>(&self, read: impl FnOnce(&Object<'a>) -> T) -> T {
        self.read_object(Severity::Warning, read)
    }

    fn read_object<T>(&self, unknown_field: Severity, read: impl FnOnce(&Object<'a>) -> T) -> T {
        let object = self.object();
        let result = read(&object);
        object.report_unknown_fields(unknown_field);
        result
    }
}

/// An object that remembers which fields were asked for, and so knows the unknown ones.
#[derive(Debug)]
pub struct Object<'a> {
    pub field: Field<'a>,
    pub(super) fields: Option<&'a Map<String, Value>>,
    asked: RefCell<Vec<&'static str>>,
}

impl<'a> Object<'a> {
    pub fn has(&self, key: &str) -> bool {
        self.fields.is_some_and(|fields| fields.contains_key(key))
    }

    /// A field that is there, even if it is null.
    pub(super) fn present(&self, key: &'static str) -> Option<Field<'a>> {
        self.asked.borrow_mut().push(key);
        Some(self.field.child(key, Some(self.fields?.get(key)?)))
    }

    /// A field that may be missing or null.
    pub fn optional(&self, key: &'static str) -> Option<Field<'a>> {
        self.present(key).filter(|field| field.value != Some(&Value::Null))
    }

    pub fn required(&self, key: &'static str) -> Field<'a> {
        self.present(key).unwrap_or_else(|| {
            if self.fields.is_some() {
                let message = format!("{} has no \"{key}\".", self.field.place.name());
                self.field.misshapen("missing-field", &message, &format!("Add \"{key}\"."));
            }
            self.field.child(key, None)
        })
    }

    /// Reads a field if it is there.
    pub fn read<T>(&self, key: &'static str, read: impl FnOnce(&Field<'a>) -> T) -> Option<T> {
        self.optional(key).as_ref().map(read)
    }

    /// Reads each item of an array that may be missing.
    pub fn list<T>(&self, key: &'static str, read: impl FnMut(&Field<'a>) -> T) -> Vec<T> {
        self.read(key, Field::items).unwrap_or_default().iter().map(read).collect()
    }

    pub(super) fn report_unknown_fields(&self, severity: Severity) {
        let asked = self.asked.borrow();
        let keys = self.fields.into_iter().flat_map(Map::keys);
        for key in keys.filter(|key| !asked.contains(&key.as_str())) {
            self.field.report(severity, || {
                let known = asked.iter().copied();
                let advice = format!("Remove it, or use one of: {}.", list(known.clone()));
                let message = format!("\"{}\" is not a known field here.", clip(key, 64));
                self.field
                    .place
                    .at(key)
                    .fault("unknown-field", message, suggest(key, known, &advice))
                    .on_key()
            });
        }
    }
}

pub(super) fn delay(field: &Field<'_>) -> Option<Duration> {
    let expected = "a number of minutes, hours or days, such as \"45m\", \"2h\" or \"3d\"";
    duration(field.string_that(|text| duration(text).is_some(), expected))
}

pub(super) fn duration(text: &str) -> Option<Duration> {
    let mut scanner = Scanner::new(text);
    let count: u32 = scanner.take_while(|c| c.is_ascii_digit()).parse().ok().filter(|n| *n > 0)?;
    let minutes = match scanner.rest() {
        "m" => 1,
        "h" => 60,
        "d" => 24 * 60,
        _ => return None,
    };
    Some(Duration::from_secs(u64::from(count) * minutes * 60))
}
