//! Templates: text with `{{value}}` tags, blocks, and references to notes and playbooks.
//!
//! A template is parsed once into a tree. Rendering walks the tree and never looks at what it
//! has printed, so a value cannot become a tag.

mod parse;
mod parts;
mod print;
mod render;
mod token;

use std::ops::Range;

use self::parts::{Keyword, Operand, Part};
use crate::path::Path;
pub(crate) use parts::{Flaw, FlawKind, Source, THIS, Template};
pub(crate) use print::{Escape, UNDEFINED};
pub use render::has_gaps;
pub(crate) use render::{Inserted, Renderer, Sources};
pub(crate) use token::stray_braces;

/// A path that a template reads.
#[derive(Debug)]
pub(crate) struct Use<'a> {
    pub(crate) path: &'a Path,
    pub(crate) bytes: Range<usize>,
    /// Inside `#each`, any name may be a field of the item.
    pub(crate) in_each: bool,
    /// Whether the value is printed, rather than tested or looped over.
    pub(crate) is_printed: bool,
    /// Whether it stands in a block, which may leave it out.
    pub(crate) in_block: bool,
}

/// The blocks around a part.
#[derive(Clone, Copy, Default)]
struct Within {
    block: bool,
    each: bool,
}

impl Template {
    pub(crate) fn parse(source: &str) -> Self {
        parse::parse(source)
    }

    pub(crate) fn flaws(&self) -> &[Flaw] {
        &self.flaws
    }

    /// The text, if the template has no tags.
    pub(crate) fn plain(&self) -> Option<&str> {
        match &self.parts[..] {
            [Part::Text(text)] => Some(text),
            _ => None,
        }
    }

    /// All that stands between its tags.
    pub(crate) fn literal_text(&self) -> String {
        let mut text = String::new();
        visit(&self.parts, Within::default(), &mut |part, _| {
            if let Part::Text(literal) = part {
                text += literal;
            }
        });
        text
    }

    /// The path, if the template is a single value tag with only whitespace around it.
    pub(crate) fn sole_path(&self) -> Option<&Path> {
        let is_blank = |part: &&Part| matches!(part, Part::Text(text) if text.trim().is_empty());
        let mut parts = self.parts.iter().filter(|part| !is_blank(part));
        match (parts.next(), parts.next()) {
            (Some(Part::Value(Operand::Path { path, .. })), None) => Some(path),
            _ => None,
        }
    }

    pub(crate) fn uses(&self) -> Vec<Use<'_>> {
        let mut uses = Vec::new();
        visit(&self.parts, Within::default(), &mut |part, within| {
            let (operand, is_printed) = match part {
                Part::Value(operand) => (operand, true),
                Part::Block(block) => (&block.opening.operand, false),
                _ => return,
            };
            if let Operand::Path { path, offset } = operand {
                let bytes = *offset..offset + path.as_str().len();
                let (in_each, in_block) = (within.each, within.block);
                uses.push(Use { path, bytes, in_each, is_printed, in_block });
            }
        });
        uses
    }

    /// Whether it has `{{context.variables}}`.
    pub(crate) fn prints_all(&self) -> bool {
        let mut found = false;
        visit(&self.parts, Within::default(), &mut |part, _| {
            found |= matches!(part, Part::Variables)
        });
        found
    }

    pub(crate) fn has_references(&self) -> bool {
        let mut found = false;
        visit(&self.parts, Within::default(), &mut |part, _| {
            found |= matches!(part, Part::Reference(..))
        });
        found
    }

    /// The playbooks that are named outright, with no inner tag.
    pub(crate) fn playbooks(&self) -> Vec<&str> {
        self.playbooks_where(|_| true)
    }

    /// Those that no block may leave out.
    pub(crate) fn sure_playbooks(&self) -> Vec<&str> {
        self.playbooks_where(|within| !within.block)
    }

    fn playbooks_where(&self, counts: impl Fn(Within) -> bool) -> Vec<&str> {
        let mut names = Vec::new();
        visit(&self.parts, Within::default(), &mut |part, within| {
            if let Part::Reference(Source::Playbook, name) = part
                && counts(within)
                && let [Part::Text(name)] = name.as_slice()
                && Source::Playbook.is_valid_name(name)
            {
                names.push(name.as_str());
            }
        });
        names
    }
}

fn visit<'a>(parts: &'a [Part], within: Within, visitor: &mut impl FnMut(&'a Part, Within)) {
    for part in parts {
        visitor(part, within);
        match part {
            Part::Block(block) => {
                let each = within.each || block.opening.keyword == Keyword::Each;
                visit(&block.body, Within { block: true, each }, visitor);
                visit(&block.otherwise, Within { block: true, ..within }, visitor);
            }
            Part::Reference(_, name) => visit(name, within, visitor),
            Part::Text(_) | Part::Value(_) | Part::Variables => {}
        }
    }
}
