//! The manual: the pages that `help` serves, the default system prompt, and the API's reference.

use std::sync::OnceLock;

use askama::Template;
use axum::extract::Path;
use clew_edge::PAGES;
use clew_protocol::{Code, Problem};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, html};
use serde_json::Value;

use crate::view::{Page, render};

/// These lead, and the rest follow by name.
const FIRST: [&str; 2] = ["introduction", "quickstart"];

struct Chapter {
    name: &'static str,
    title: String,
    html: String,
}

fn chapters(api: &Value) -> Vec<Chapter> {
    let prompt = clew_briefing::Overrides::default().instructions(clew_briefing::Extent::Whole);
    let prompt = format!("# The default system prompt\n\n````text\n{prompt}\n````");
    let reference = api_reference(api);
    let made = [("system-prompt", prompt.as_str()), ("api-reference", &reference)];
    let mut chapters = Vec::from_iter(PAGES.iter().copied().chain(made).map(|(name, text)| {
        let title = text.lines().next().unwrap_or_default().replace(['#', '`'], "").trim().into();
        Chapter { name, title, html: to_html(text) }
    }));
    chapters.sort_by_key(|it| (!FIRST.contains(&it.name), it.name));
    chapters
}

#[derive(Template)]
#[template(path = "manual.html")]
struct Manual {
    chapters: &'static [Chapter],
    chapter: &'static Chapter,
}

pub(crate) async fn show(api: fn() -> Value, Path(name): Path<String>) -> Page {
    static CHAPTERS: OnceLock<Vec<Chapter>> = OnceLock::new();
    let chapters = CHAPTERS.get_or_init(|| chapters(&api()));
    // The pages link to each other as files.
    let chapter = chapters.iter().find(|it| it.name == name.trim_end_matches(".md"));
    let missing =
        || Problem::new(Code::NotFound, "The manual has no such page. It begins at /docs.");
    render(None, &Manual { chapters, chapter: chapter.ok_or_else(missing)? })
}

fn to_html(markdown: &str) -> String {
    let mut events = Vec::new();
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        let event = match event {
            Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
            // Pictures are not served, so their descriptions stand in for them.
            Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => continue,
            Event::End(TagEnd::Heading(level)) => {
                name_last_heading(&mut events);
                Event::End(TagEnd::Heading(level))
            }
            event => event,
        };
        events.push(event);
    }
    let mut page = String::new();
    html::push_html(&mut page, events.into_iter());
    // What scrolls must be within the keyboard's reach.
    page.replace("<pre>", r#"<pre tabindex="0">"#).replace("<table>", r#"<table tabindex="0">"#)
}

/// As GitHub does, so that the same links work in both places.
fn name_last_heading(events: &mut [Event<'_>]) {
    let mut title = String::new();
    for event in events.iter_mut().rev() {
        match event {
            Event::Text(text) | Event::Code(text) => title.insert_str(0, text),
            Event::Start(Tag::Heading { id, .. }) => {
                title.retain(|c| c.is_alphanumeric() || matches!(c, ' ' | '-' | '_'));
                return *id = Some(title.to_lowercase().replace(' ', "-").into());
            }
            _ => {}
        }
    }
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
    fn every_link_between_pages_leads_to_a_page_and_a_heading() {
        let (chapters, mut broken) = (chapters(&Value::Null), Vec::new());
        for chapter in chapters.iter() {
            for link in chapter.html.split("href=\"").skip(1).filter_map(|it| it.split('"').next())
            {
                let (file, heading) = link.split_once('#').unwrap_or((link, ""));
                let name =
                    if file.is_empty() { Some(chapter.name) } else { file.strip_suffix(".md") };
                let Some(name) = name.filter(|_| !link.contains("://")) else { continue };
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
