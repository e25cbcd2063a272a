//! The manual: the pages that `help` serves, the default system prompt, and the API's reference.

use std::{borrow::Cow, cmp::Reverse, sync::OnceLock};

use askama::Template;
use axum::{extract::Path, http::header::CONTENT_TYPE, response::IntoResponse};
use clew_edge::PAGES;
use clew_protocol::{Code, Problem, excerpt};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, html};
use serde_json::Value;

use crate::{
    fields::Fields,
    view::{Page, go, render},
};

/// These lead, and the rest follow by name.
const FIRST: [&str; 2] = ["introduction", "quickstart"];
/// The files of the repository that the pages link to.
const FILES: [(&str, &str); 4] = [
    ("alerts.yaml", include_str!("../../../deploy/alerts.yaml")),
    ("dashboard.json", include_str!("../../../deploy/dashboard.json")),
    ("values.yaml", include_str!("../../../helm/clew/values.yaml")),
    ("workflow.schema.json", include_str!("../../../docs/workflow.schema.json")),
];
const MAX_WORDS: usize = 10;
const MAX_FOUND: usize = 30;
const SAMPLE_CHARS: usize = 200;

struct Chapter {
    name: &'static str,
    title: String,
    html: String,
    passages: Vec<Passage>,
}

/// A heading, and the text up to the next.
#[derive(Default)]
struct Passage {
    heading: String,
    text: String,
    /// Both, in lowercase.
    folded: String,
}

impl Passage {
    /// As GitHub makes it, so that the same links work in both places.
    fn id(&self) -> String {
        let is_kept = |c: &char| c.is_alphanumeric() || matches!(c, ' ' | '-' | '_');
        self.heading.chars().filter(is_kept).collect::<String>().to_lowercase().replace(' ', "-")
    }

    /// `None` unless it has every word. One in the heading counts most.
    fn score(&self, words: &[String]) -> Option<usize> {
        let heading = self.heading.to_lowercase();
        let score = |word: &String| match self.folded.matches(word).count() {
            0 => None,
            count => Some(count.min(5) + 10 * usize::from(heading.contains(word))),
        };
        words.iter().map(score).sum()
    }

    fn sample(&self, words: &[String]) -> Cow<'_, str> {
        let has_word = |it: &&str| words.iter().any(|word| it.to_lowercase().contains(word));
        excerpt(self.text.split_inclusive(". ").find(has_word).unwrap_or(&self.text), SAMPLE_CHARS)
    }
}

fn chapters(api: &Value) -> Vec<Chapter> {
    let prompt = clew_briefing::Overrides::default().instructions(clew_briefing::Extent::Whole);
    let prompt = format!("# The default system prompt\n\n````text\n{prompt}\n````");
    let reference = api_reference(api);
    let made = [("system-prompt", prompt.as_str()), ("api-reference", &reference)];
    let mut chapters = Vec::from_iter(PAGES.iter().copied().chain(made).map(|(name, text)| {
        let events: Vec<_> = Parser::new_ext(text, Options::ENABLE_TABLES).collect();
        let passages = passages_of(&events);
        let title = passages.first().map(|it| it.heading.clone()).unwrap_or_default();
        Chapter { name, title, html: to_html(events, &passages), passages }
    }));
    chapters.sort_by_key(|it| (!FIRST.contains(&it.name), it.name));
    chapters
}

fn manual(api: fn() -> Value) -> &'static [Chapter] {
    static CHAPTERS: OnceLock<Vec<Chapter>> = OnceLock::new();
    CHAPTERS.get_or_init(|| chapters(&api()))
}

#[derive(Template)]
#[template(path = "manual.html")]
struct Manual<'a> {
    chapters: &'static [Chapter],
    /// `None` for a search.
    chapter: Option<&'static Chapter>,
    search: &'a str,
    words: Vec<String>,
    found: Vec<(&'static Chapter, &'static Passage)>,
}

pub(crate) async fn show(api: fn() -> Value, Path(name): Path<String>) -> Page {
    if let Some((_, text)) = FILES.iter().find(|(file, _)| *file == name) {
        return Ok(([(CONTENT_TYPE, "text/plain; charset=utf-8")], *text).into_response());
    }
    let chapters = manual(api);
    // The pages link to each other as files.
    let chapter = chapters.iter().find(|it| it.name == name.trim_end_matches(".md"));
    let missing =
        || Problem::new(Code::NotFound, "The manual has no such page. It begins at /docs.");
    let chapter = Some(chapter.ok_or_else(missing)?);
    render(None, &Manual { chapters, chapter, search: "", words: Vec::new(), found: Vec::new() })
}

pub(crate) async fn search(api: fn() -> Value, query: Fields) -> Page {
    let (chapters, search) = (manual(api), query.get("search"));
    let words = search.split_whitespace().map(|it| it.trim_matches(|c: char| !c.is_alphanumeric()));
    let words: Vec<_> =
        words.filter(|it| !it.is_empty()).take(MAX_WORDS).map(str::to_lowercase).collect();
    if words.is_empty() {
        return go("/docs/introduction");
    }
    let passages = chapters.iter().flat_map(|it| it.passages.iter().map(move |part| (it, part)));
    let mut scored: Vec<_> = passages.filter_map(|it| Some((it.1.score(&words)?, it))).collect();
    scored.sort_by_key(|(score, _)| Reverse(*score));
    let found = scored.into_iter().take(MAX_FOUND).map(|(_, it)| it).collect();
    render(None, &Manual { chapters, chapter: None, search, words, found })
}

fn passages_of(events: &[Event<'_>]) -> Vec<Passage> {
    let (mut passages, mut is_in_heading) = (Vec::<Passage>::new(), false);
    for event in events {
        let text = match event {
            Event::Start(Tag::Heading { .. }) => {
                is_in_heading = true;
                passages.push(Passage::default());
                continue;
            }
            Event::End(TagEnd::Heading(_)) => {
                is_in_heading = false;
                " "
            }
            Event::Text(text) | Event::Code(text) => text,
            Event::SoftBreak | Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::TableCell) => {
                " "
            }
            _ => continue,
        };
        if let Some(it) = passages.last_mut() {
            if is_in_heading { &mut it.heading } else { &mut it.text }.push_str(text);
            it.folded += &text.to_lowercase();
        }
    }
    passages
}

fn to_html(mut events: Vec<Event<'_>>, passages: &[Passage]) -> String {
    // Pictures are not served, so their descriptions stand in for them.
    events.retain(|it| !matches!(it, Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image)));
    let mut ids = passages.iter().map(Passage::id);
    for event in &mut events {
        match event {
            Event::Html(text) | Event::InlineHtml(text) => *event = Event::Text(text.clone()),
            Event::Start(Tag::Heading { id, .. }) => *id = ids.next().map(Into::into),
            Event::Start(Tag::Link { dest_url, .. }) if dest_url.starts_with("../") => {
                *dest_url = dest_url.rsplit('/').next().unwrap_or_default().to_owned().into();
            }
            _ => {}
        }
    }
    let mut page = String::new();
    html::push_html(&mut page, events.into_iter());
    // What scrolls must be within the keyboard's reach.
    page.replace("<pre>", r#"<pre tabindex="0">"#).replace("<table>", r#"<table tabindex="0">"#)
}

fn api_reference(document: &Value) -> String {
    fn entries(value: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> {
        value.and_then(Value::as_object).into_iter().flatten()
    }
    let text =
        |value: &Value, key| value.get(key).and_then(Value::as_str).unwrap_or_default().to_owned();
    let mut page = String::from(
        "# API reference\n\nEach path is under `/api/v1`. The [OpenAPI document](/api/v1/openapi.json) \
         also has the schemas of the answers.\n",
    );
    for (path, operations) in entries(document.get("paths")) {
        for (method, operation) in entries(Some(operations)) {
            let (summary, more) = (text(operation, "summary"), text(operation, "description"));
            page += &format!("\n### `{} {path}`\n\n{summary}. {more}\n\n", method.to_uppercase());
            let mut list = |name: &str, place: &str, about| {
                page += &format!("- `{name}`, in the {place}. {}\n", text(about, "description"));
            };
            for parameter in
                operation.get("parameters").and_then(Value::as_array).into_iter().flatten()
            {
                list(&text(parameter, "name"), &text(parameter, "in"), parameter);
            }
            let body = operation.pointer("/requestBody/content/application~1json/schema/$ref");
            let body = body.and_then(|name| document.pointer(name.as_str()?.strip_prefix('#')?));
            for (name, schema) in entries(body.and_then(|schema| schema.get("properties"))) {
                list(name, "body", schema);
            }
        }
    }
    page
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_link_leads_to_a_file_or_to_a_page_and_its_heading() {
        let (chapters, mut broken) = (chapters(&Value::Null), Vec::new());
        for chapter in chapters.iter() {
            for link in chapter.html.split("href=\"").skip(1).filter_map(|it| it.split('"').next())
            {
                let (file, heading) = link.split_once('#').unwrap_or((link, ""));
                let is_served = link.starts_with("/api/") || FILES.iter().any(|it| it.0 == link);
                if is_served || link.contains("://") {
                    continue;
                }
                let name =
                    if file.is_empty() { chapter.name } else { file.trim_end_matches(".md") };
                let target = chapters.iter().find(|it| it.name == name);
                let id = format!("id=\"{heading}");
                if !target.is_some_and(|target| target.html.contains(&id)) {
                    broken.push(format!("{}: {link}", chapter.name));
                }
            }
        }
        assert_eq!(broken, [""; 0]);
    }
}
