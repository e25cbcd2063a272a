//! Styled text, apart from any markup.
//!
//! A message is parsed into this once, and each service is given text and styles separately. So
//! what was escaped stays text, whatever the service would take for markup, and a message can be
//! cut anywhere.

mod html;
mod markdown;
mod text;

pub(crate) use self::text::{Rich, Span, Style, units};

use self::markdown::Dialect;
use crate::Format;

impl Rich {
    /// Never fails: what is not markup is text.
    pub(crate) fn parse(text: &str, format: Format) -> Self {
        match format {
            Format::Plain => Self::default().followed_by(text),
            Format::Markdown => markdown::parse(text, Dialect::Clew),
            Format::Html => html::parse(text),
        }
    }

    pub(crate) fn parse_telegram_markdown(text: &str) -> Self {
        markdown::parse(text, Dialect::Telegram)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rich::text::MAX_STYLED_SPANS;

    /// Each styled span as `{styles:text}`.
    pub(super) fn sketch(text: &str, format: Format) -> String {
        let rich = Rich::parse(text, format);
        let spans = rich.spans.iter().map(|Span { text, style }| {
            let flags = [style.bold, style.italic, style.underline, style.strike, style.code];
            let mut names: String =
                "biusc".chars().zip(flags).filter_map(|(name, on)| on.then_some(name)).collect();
            names.extend(style.link.iter().map(|url| url.as_str()));
            if names.is_empty() { text.clone() } else { format!("{{{names}:{text}}}") }
        });
        spans.collect()
    }

    #[test]
    fn a_cut_counts_utf16_and_keeps_styles() {
        let rich = Rich::parse(&format!("*ab{}*c", "🧶".repeat(10)), Format::Markdown);
        assert_eq!(rich.cut_to(23), rich);
        let cut = rich.cut_to(12);
        assert_eq!(cut.text(), "ab🧶… [cut]");
        assert!(cut.fits(12) && cut.spans[0].style.bold && !cut.spans[1].style.bold);
    }

    #[test]
    fn control_characters_are_dropped() {
        assert_eq!(sketch("a\0b\r\n\tc\u{1b}", Format::Plain), "ab\n\tc");
    }

    #[test]
    fn styles_run_out_before_text_does() {
        let rich = Rich::parse(&"*a* ".repeat(500), Format::Markdown);
        assert_eq!(rich.text(), "a ".repeat(500));
        assert_eq!(rich.spans.len(), 2 * MAX_STYLED_SPANS);
    }

    /// Each of these would take hours if a search for the closing mark started over every time.
    #[test]
    fn marks_that_never_close_are_text() {
        for (piece, format) in [
            ("[a](", Format::Markdown),
            (" *a", Format::Markdown),
            ("[", Format::Markdown),
            ("<a ", Format::Html),
        ] {
            let text = piece.repeat(200_000);
            assert!(Rich::parse(&text, format).text() == text, "{piece}");
        }
    }
}
