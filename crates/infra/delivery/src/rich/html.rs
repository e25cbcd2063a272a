//! The HTML of chat messages: inline tags, with line breaks kept as they are written.
//!
//! Any other tag is dropped and its text kept. No tag is ever passed on.

use html_escape::decode_html_entities;

use super::{Rich, Style, text::link_to};

const MAX_DEPTH: usize = 32;

pub(super) fn parse(mut html: &str) -> Rich {
    let mut rich = Rich::default();
    let plain = Style::default();
    // The open tags that set a style, each with the style inside it.
    let mut open: Vec<(String, Style)> = Vec::new();
    loop {
        let style = open.last().map_or(&plain, |(_, style)| style);
        let Some((text, tag, rest)) = next_tag(html) else {
            rich.push(&decode_html_entities(html), style);
            return rich;
        };
        html = rest;
        rich.push(&decode_html_entities(text), style);

        let (is_end, tag) = tag.strip_prefix('/').map_or((false, tag), |tag| (true, tag));
        let (name, attributes) = tag.split_once([' ', '\t', '\n', '/']).unwrap_or((tag, ""));
        let name = name.to_ascii_lowercase();
        if name == "li" && !is_end {
            rich.push("• ", &plain);
        }
        if (name == "br" || is_end && is_block(&name)) && !rest.starts_with('\n') {
            rich.push("\n", &plain);
        }
        if is_end {
            if let Some(depth) = open.iter().rposition(|(opened, _)| *opened == name) {
                open.truncate(depth);
            }
        } else if let Some(inner) = styled(&name, attributes, style)
            && open.len() < MAX_DEPTH
        {
            open.push((name, inner));
        }
    }
}

/// The text before the next tag, what is between its brackets, and what follows.
fn next_tag(html: &str) -> Option<(&str, &str, &str)> {
    let (start, _) = html.match_indices('<').find(|(at, _)| {
        html.as_bytes().get(at + 1).is_some_and(|next| next.is_ascii_alphabetic() || *next == b'/')
    })?;
    let (text, rest) = html.split_at(start);
    let (tag, rest) = rest.get(1..)?.split_once('>')?;
    Some((text, tag, rest))
}

fn is_heading(name: &str) -> bool {
    matches!(name.as_bytes(), [b'h', b'1'..=b'6'])
}

fn is_block(name: &str) -> bool {
    is_heading(name) || matches!(name, "p" | "div" | "li" | "tr" | "blockquote")
}

fn styled(name: &str, attributes: &str, outer: &Style) -> Option<Style> {
    let mut style = outer.clone();
    match name {
        "b" | "strong" => style.bold = true,
        "i" | "em" => style.italic = true,
        "u" | "ins" => style.underline = true,
        "s" | "strike" | "del" => style.strike = true,
        "code" | "pre" => style.code = true,
        "a" => style.link = Some(link_to(&decode_html_entities(href(attributes)?))?),
        _ if is_heading(name) => style.bold = true,
        _ => return None,
    }
    Some(style)
}

fn href(attributes: &str) -> Option<&str> {
    let value = attributes.split_once("href")?.1.trim_start().strip_prefix('=')?.trim_start();
    match value.split_at_checked(1)? {
        (quote @ ("\"" | "'"), rest) => Some(rest.split_once(quote)?.0),
        _ => value.split_whitespace().next(),
    }
}

#[cfg(test)]
mod tests {
    use crate::{Format::Html, rich::tests::sketch};

    #[test]
    fn tags_become_styles() {
        for (html, expected) in [
            ("<B>a <em>b</em></B><br/><code>c</code>", "{b:a }{bi:b}\n{c:c}"),
            ("<a href='https://example.com/?a&amp;b'>c</a>", "{https://example.com/?a&b:c}"),
            ("<h1>a</h1><ul><li>b</li>\n<li>c</li></ul>", "{b:a}\n• b\n• c\n"),
            ("<b><i>a</b>b</i>", "{bi:a}b"),
        ] {
            assert_eq!(sketch(html, Html), expected);
        }
    }

    #[test]
    fn what_is_escaped_stays_text() {
        assert_eq!(sketch("&lt;b&gt;&amp;lt;&#39; 1 < 2 <3", Html), "<b>&lt;' 1 < 2 <3");
    }

    #[test]
    fn other_tags_and_links_are_dropped() {
        let html =
            r#"<script>a</script><img src="https://example.com"><a href="javascript:b">c</a>"#;
        assert_eq!(sketch(html, Html), "ac");
    }
}
