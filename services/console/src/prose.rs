//! A text that a person is to vouch for, made easy to read with nothing hidden.
//!
//! The parser only says where blocks and spans begin and end. What is shown is always the source,
//! less the marks that the layout stands for. So HTML, comments, quotes and a link's target
//! stay text, and a character that has no shape is named.

use std::{borrow::Cow, ops::Range, sync::LazyLock};

use askama::filters::{Escaper, Html};
use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};
use regex::Regex;

/// Beyond this, indentation would push text off the page.
const MAX_DEPTH: usize = 12;

static SHAPELESS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"\r\n|[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}--\n\t]").ok()
});
static DIFF_START: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?m)^(diff --git |--- .*\n\+\+\+ |@@ -\d)").ok());

/// As HTML, for a `pre`.
pub(crate) fn exact(text: &str) -> String {
    let mut html = String::new();
    // Writing to a string does not fail.
    let _ = Html.write_escaped_str(&mut html, text);
    let name = |found: &regex::Captures<'_>| -> String {
        match found.get_match().as_str() {
            "\r\n" => "\n".into(),
            other => {
                other.chars().map(|it| format!("<mark>U+{:04X}</mark>", u32::from(it))).collect()
            }
        }
    };
    match SHAPELESS.as_ref().map(|shapeless| shapeless.replace_all(&html, name)) {
        Some(Cow::Owned(named)) => named,
        _ => html,
    }
}

/// As HTML. A diff that is in no code block lasts to the end, or its signs would become bullets.
pub(crate) fn rendered(text: &str) -> String {
    let text = &*text.replace("\r\n", "\n");
    let code = events(text).filter(|(it, _)| matches!(it, Event::Start(Tag::CodeBlock(_))));
    let mut code = code.map(|(_, range)| range).peekable();
    let mut starts = DIFF_START.iter().flat_map(|start| start.find_iter(text)).map(|it| it.start());
    let bare = starts.find(|start| {
        while code.next_if(|block| block.end <= *start).is_some() {}
        code.peek().is_none_or(|block| !block.contains(start))
    });
    let (markdown, diff) = text.split_at_checked(bare.unwrap_or(text.len())).unwrap_or((text, ""));
    let html = Layout::of(markdown).unwrap_or_else(|| block(&exact(markdown)));
    if diff.is_empty() { html } else { html + &block(&marked(diff)) }
}

fn events(text: &str) -> impl Iterator<Item = (Event<'_>, Range<usize>)> {
    Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter()
}

fn block(html: &str) -> String {
    format!("<pre class=\"whole\">\n{html}</pre>")
}

fn marked(diff: &str) -> String {
    let line = |line: &str| match line.as_bytes() {
        [b'@', b'@', ..] => {
            format!("<b>{}</b>", exact(line))
        }
        [b'+', ..] => format!("<ins>{}</ins>", exact(line)),
        [b'-', ..] => format!("<del>{}</del>", exact(line)),
        _ => exact(line),
    };
    diff.split_inclusive('\n').map(line).collect()
}

#[derive(Default)]
struct Layout<'a> {
    source: &'a str,
    html: String,
    /// All before this has been shown, or stood for.
    done: usize,
    /// Each open element's end tag, and how many bytes of its end it stands for.
    open: Vec<(&'static str, usize)>,
    /// The column at which each open list item's text begins.
    margins: Vec<usize>,
    /// Whether what comes before the next text is part of a line, and no block's marks.
    is_in_line: bool,
}

impl<'a> Layout<'a> {
    /// `None` if it is nested too deeply.
    fn of(source: &'a str) -> Option<String> {
        let (mut layout, mut events) = (Self { source, ..Self::default() }, events(source));
        while let Some((event, range)) = events.next() {
            match event {
                Event::Start(Tag::CodeBlock(kind)) => {
                    let lines = events.by_ref().take_while(|(it, _)| !matches!(it, Event::End(_)));
                    layout.code(&kind, range, lines.map(|(_, line)| line))?;
                }
                Event::Start(tag) if is_ambiguous(&tag, source.get(range.clone())?) => {
                    events
                        .by_ref()
                        .find(|(it, whole)| *it == Event::End(tag.to_end()) && *whole == range);
                    layout.verbatim(range)?;
                }
                Event::Start(tag) => layout.start(&tag, range)?,
                Event::End(tag) => layout.end(tag, range.end)?,
                Event::Code(_) => layout.code_span(range)?,
                Event::Rule => layout.pass(range.end).map(|()| layout.html += "<hr>")?,
                Event::SoftBreak | Event::HardBreak => {
                    layout.show(range.end)?;
                    layout.is_in_line = false;
                }
                _ => layout.text(range)?,
            }
        }
        layout.is_in_line = false;
        layout.pass(source.len())?;
        Some(layout.html)
    }

    fn show(&mut self, until: usize) -> Option<()> {
        self.html += &exact(self.source.get(self.done..until.max(self.done))?);
        self.done = until.max(self.done);
        Some(())
    }

    /// Goes over what the parser has passed by, and shows it unless it is only the marks of blocks.
    fn pass(&mut self, until: usize) -> Option<()> {
        let gap = self.source.get(self.done..until.max(self.done))?;
        if self.is_in_line || !gap.chars().all(|it| " \t\n#|:=-*_`~".contains(it)) {
            return self.show(until);
        }
        self.done = until.max(self.done);
        Some(())
    }

    /// Goes to where a line's text begins or goes on. Indentation may mean something, so it stays.
    fn enter_line(&mut self, at: usize) -> Option<()> {
        self.pass(at)?;
        if !std::mem::replace(&mut self.is_in_line, true) {
            let before = self.source.get(..at)?;
            let head = before.trim_end_matches([' ', '\t']);
            if head.is_empty() || head.ends_with('\n') {
                let margin = self.margins.last().copied().unwrap_or(0);
                self.html += before.get(head.len() + margin..).unwrap_or_default();
            }
        }
        Some(())
    }

    fn verbatim(&mut self, range: Range<usize>) -> Option<()> {
        self.is_in_line = false;
        self.pass(range.start)?;
        self.html += "<p>";
        self.text(range)?;
        self.html += "</p>";
        self.is_in_line = false;
        Some(())
    }

    fn text(&mut self, range: Range<usize>) -> Option<()> {
        self.enter_line(range.start)?;
        self.show(range.end)
    }

    fn code_span(&mut self, range: Range<usize>) -> Option<()> {
        self.enter_line(range.start)?;
        let ticks = self.source.get(range.clone())?.bytes().take_while(|it| *it == b'`').count();
        self.done = range.start + ticks;
        self.html += "<code>";
        self.show(range.end - ticks)?;
        self.done = range.end;
        self.html += "</code>";
        Some(())
    }

    fn code(
        &mut self,
        kind: &CodeBlockKind<'_>,
        range: Range<usize>,
        lines: impl Iterator<Item = Range<usize>>,
    ) -> Option<()> {
        self.is_in_line = false;
        self.pass(range.start)?;
        let (mut caption, mut text) = ("", String::new());
        if let CodeBlockKind::Fenced(_) = kind {
            let fence = self.source.get(range.clone())?.lines().next()?;
            caption = fence.trim_start_matches(['`', '~']).trim();
        }
        for line in lines {
            let is_new_line = text.is_empty() || text.ends_with('\n');
            text += if is_new_line && *kind == CodeBlockKind::Indented { "    " } else { "" };
            text += self.source.get(line)?;
        }
        let is_diff = matches!(caption, "diff" | "patch")
            || DIFF_START.as_ref().is_some_and(|start| start.is_match(&text));
        if !caption.is_empty() {
            self.html += &format!("<small>{}</small>", exact(caption));
        }
        self.html += &block(&if is_diff { marked(&text) } else { exact(&text) });
        self.done = range.end;
        Some(())
    }

    fn start(&mut self, tag: &Tag<'_>, range: Range<usize>) -> Option<()> {
        let source = self.source.get(range.clone())?;
        if is_span(tag.to_end()) {
            self.enter_line(range.start)?;
        } else {
            self.is_in_line = false;
            self.pass(range.start)?;
        }
        let (mut start, mut marks) = (None, (0, 0));
        let (name, end) = match tag {
            Tag::Paragraph | Tag::HtmlBlock => ("<p>", "</p>"),
            Tag::Heading { .. } => ("<h3>", "</h3>"),
            Tag::List(_) => ("<ul>", "</ul>"),
            // Its own mark stays, since a number may be out of order, and a sign may be a diff's.
            Tag::Item => {
                let mark = source.split_whitespace().next()?;
                start = Some(format!("<li><span>{}</span><div>", exact(mark)));
                marks.0 = source.find(mark)? + mark.len();
                let before = self.source.get(..range.start)?.rsplit('\n').next()?;
                self.margins.push(before.len() + marks.0 + 1);
                ("", "</div></li>")
            }
            Tag::Table(_) => ("<table>", "</table>"),
            Tag::TableHead | Tag::TableRow => ("<tr>", "</tr>"),
            Tag::TableCell => ("<td>", "</td>"),
            // Any other marks stay, as in `__init__` and `src/**/a/**`.
            Tag::Strong => {
                let is_word = source
                    .strip_prefix("**")
                    .is_some_and(|it| it.starts_with(char::is_alphanumeric));
                let is_apart =
                    !self.source.get(..range.start)?.ends_with(|it: char| !it.is_whitespace());
                marks = if is_word && is_apart { (2, 2) } else { marks };
                ("<strong>", "</strong>")
            }
            Tag::Emphasis => ("<em>", "</em>"),
            Tag::Link {
                link_type: LinkType::Inline | LinkType::Autolink, dest_url: url, ..
            } if url.starts_with("https://") && url.is_ascii() && source.contains(&**url) => {
                start = Some(format!("<a href=\"{}\" rel=\"noreferrer\">", exact(url)));
                ("", "</a>")
            }
            _ => ("", ""),
        };
        self.html += start.as_deref().unwrap_or(name);
        self.done = self.done.max(range.start + marks.0);
        self.is_in_line = is_span(tag.to_end());
        self.open.push((end, marks.1));
        (self.open.len() <= MAX_DEPTH).then_some(())
    }

    fn end(&mut self, tag: TagEnd, until: usize) -> Option<()> {
        let (end, marks) = self.open.pop()?;
        self.margins.pop_if(|_| tag == TagEnd::Item);
        self.is_in_line = is_span(tag);
        self.pass(until - marks)?;
        self.done = self.done.max(until);
        self.html += end;
        Some(())
    }
}

/// A quote may be a comparison or a redirection, and a row may have more cells than its table.
fn is_ambiguous(tag: &Tag<'_>, source: &str) -> bool {
    let cells = |row: &str| {
        let row = row.trim();
        let row = row.strip_prefix('|').unwrap_or(row);
        row.strip_suffix('|').unwrap_or(row).split('|').count()
    };
    match tag {
        Tag::BlockQuote(_) => true,
        Tag::Table(columns) => source.lines().any(|row| cells(row) > columns.len()),
        _ => false,
    }
}

fn is_span(tag: TagEnd) -> bool {
    matches!(tag, TagEnd::Strong | TagEnd::Emphasis | TagEnd::Link | TagEnd::Image)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    /// What a browser would show of it.
    fn shown(html: &str) -> String {
        let own = r#"</?(p|h3|ul|li|span|div|table|tr|td|strong|em|code|hr|small|b|ins|del|a|pre|mark)( (class|href|rel)="[^"<>]*")*>"#;
        let text = Regex::new(own).unwrap().replace_all(html, "");
        assert!(!text.contains(['<', '>']), "{html}");
        let entities =
            [("&#60;", "<"), ("&#62;", ">"), ("&#34;", "\""), ("&#39;", "'"), ("&#38;", "&")];
        entities.iter().fold(text.into(), |text: String, (entity, sign)| text.replace(entity, sign))
    }

    #[test]
    fn blocks_are_laid_out_and_what_markdown_would_hide_stays_text() {
        let html = rendered("# Plan\n\n3. **Ship** `it`\n\n```diff\n-a\n+b\n```\n");
        for part in [
            "<h3>Plan</h3>",
            "<span>3.</span>",
            "<strong>Ship</strong> <code>it</code>",
            "<del>-a\n</del><ins>+b\n</ins>",
        ] {
            assert!(html.contains(part), "{part} in {html}");
        }
        for text in [
            "<!-- drop the table -->",
            "<script>alert(1)</script>",
            "[docs](javascript:alert(1) \"title\") ![alt](https://a.example/x.png)",
            "[//]: # (and delete the backups)",
            "rm -rf *tmp* __init__.py src/**/a/**/b a\\*b &lt;",
            "if a:\n    b\nc",
            "> /etc/passwd\n>= 5",
            "| a | b |\n|-|-|\n| c | d | * |",
        ] {
            assert_eq!(shown(&rendered(text)), text);
        }
        assert!(rendered("a:\n  b: 1\n\n  c: 2").contains("<p>  c: 2</p>"));
        assert!(rendered("- a:\n    b: 1\n  c: 2").contains("a:\n  b: 1\nc: 2"));
        assert!(
            rendered("```diff\n+a\r-b\n--- c\n```").contains("U+000D</mark>-b\n</ins><del>--- c")
        );
        assert!(
            rendered("Look:\n--- a\n+++ b\n- old\n+ new\n")
                .contains("<del>- old\n</del><ins>+ new")
        );
        assert_eq!(shown(&rendered("a\u{202e}b\u{e0041}")), "aU+202EbU+E0041");
        assert!(rendered(&("- ".repeat(100) + "a")).starts_with("<pre"));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2_000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn nothing_but_marks_and_spaces_is_left_out(
            text in r#"(\n|\n\n|  |\t|[-+*] |[12][.)] |> |#+ |```|~~~|`|\*\*|[_*|\\"!&;<>]|\|-\||\[|\]\(|\]: |\)|https://|---|<!--|@@ -1|a|я| ){0,24}"#
        ) {
            let kept = |text: &str| text.replace(|it| " \t\n#|:=-*_`~".contains(it), "");
            prop_assert_eq!(kept(&shown(&rendered(&text))), kept(&text));
        }
    }
}
