//! Asking before something is ended or removed, and saying what will follow.

use askama::Template;

use crate::{
    fields::Fields,
    once::unchanged,
    unsent::is_secret,
    view::{Page, render},
};

/// Its button sends the form again, to the same address, and now [as sure](Fields::is_sure).
#[derive(Template)]
#[template(path = "question.html")]
pub(crate) struct Question<'a> {
    form: &'a Fields,
    /// Such as "Delete the pool", which is the button too.
    deed: &'a str,
    subject: String,
    effects: Vec<String>,
    back: String,
}

impl<'a> Question<'a> {
    pub(crate) fn new(form: &'a Fields, deed: &'a str, subject: impl ToString) -> Self {
        // A form's address leads to its page.
        Self { form, deed, subject: subject.to_string(), effects: Vec::new(), back: "?".into() }
    }

    pub(crate) fn effect(self, effect: impl Into<String>) -> Self {
        self.effects([effect.into()])
    }

    pub(crate) fn effects(mut self, effects: impl IntoIterator<Item = String>) -> Self {
        self.effects.extend(effects);
        self
    }

    /// For a page whose address has a query.
    pub(crate) fn back_to(self, back: String) -> Self {
        Self { back, ..self }
    }

    pub(crate) fn ask(self) -> Page {
        unchanged(render(None, &self))
    }

    /// A secret that was typed beside the button is no part of what is asked.
    fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.form.pairs().filter(|(name, _)| !is_secret(name) && *name != "sure")
    }
}
