//! The console loses nothing: not what a person typed, and not what another saved meanwhile.

mod attention;
mod care;
mod deciding;
mod editor;
mod forms;
mod late;
mod say;
mod works;

use crate::support::{Response, browser::Browser};

fn unescaped(html: &str) -> String {
    let entities =
        [("&#34;", "\""), ("&#39;", "'"), ("&#60;", "<"), ("&#62;", ">"), ("&#38;", "&")];
    entities.iter().fold(html.into(), |text, (entity, sign)| text.replace(entity, sign))
}

/// The text in the page's `textarea` of this name.
#[track_caller]
fn typed(page: &Response, name: &str) -> String {
    let (_, rest) = page.text.split_once(&format!(r#"<textarea name="{name}""#)).expect(&page.text);
    let text = rest.split_once('>').unwrap().1.split_once("</textarea>").unwrap().0;
    unescaped(text.strip_prefix('\n').unwrap_or(text))
}

/// Sends the form of a page that was opened earlier, with its hidden fields.
async fn send(person: &Browser, page: &Response, to: &str, fields: &[(&str, &str)]) -> Response {
    let (_, main) = page.text.split_once("<main").unwrap();
    let hidden: Vec<_> = (main.split(r#"type="hidden" name=""#).skip(1))
        .map(|rest| rest.split_once(r#"" value=""#).unwrap())
        .map(|(name, rest)| (name, unescaped(rest.split('"').next().unwrap())))
        .collect();
    let hidden: Vec<_> = hidden.iter().map(|(name, value)| (*name, value.as_str())).collect();
    person.submit(to, &[fields, &hidden].concat()).await
}
