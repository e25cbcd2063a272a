//! The list that a block of the outline works through.

use clew_json::{Node, js};
use serde::Serialize;

use super::BlockStatus;
use crate::{
    definition::{PlanList, PlanPaths},
    path::Path,
    scope::Scope,
    text::clip,
};

const MAX_ITEMS: usize = 100;
const MAX_TITLE_CHARS: usize = 120;

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Plan {
    pub done: usize,
    pub total: usize,
    /// The title of the item in hand.
    pub current: Option<String>,
    /// The first hundred.
    pub items: Vec<PlanItem>,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct PlanItem {
    pub title: String,
    pub status: BlockStatus,
}

impl Plan {
    /// `None` while the run has no such list.
    pub(in crate::run) fn read(paths: &PlanPaths, scope: &Scope<'_>) -> Option<Self> {
        let value = |path: &Option<Path>| path.as_ref()?.resolve(scope).ok();
        let count =
            |path| value(path).and_then(|v| v.as_array().map(|it| it.len()).or(js::as_index(v)));
        let items = value(&paths.items).unwrap_or_default();
        let total = count(&paths.total)
            .or(items.as_array().map(|it| it.len()))
            .filter(|total| *total > 0)?;
        let position = count(&paths.current).and_then(|n| n.checked_sub(paths.index_base));
        let done = count(&paths.done).or(position).unwrap_or(0).min(total);
        let position = position.filter(|_| done < total);

        let title = |index: usize, item: Node<'_>| {
            let within = |path: &Path| path.resolve_from(item.get(path.root()), scope).ok();
            let titled = paths.title.as_ref().and_then(within);
            match titled.unwrap_or(item) {
                Node::String(text) => clip(text, MAX_TITLE_CHARS).replace(char::is_control, " "),
                number @ Node::Number(_) => number.to_string(),
                _ => format!("Item {}", index + 1),
            }
        };
        let status = |index| match position {
            Some(current) if current == index => BlockStatus::Current,
            _ if index < done => BlockStatus::Done,
            _ => BlockStatus::Pending,
        };
        let shown = items.items().take(MAX_ITEMS).enumerate();
        Some(Self {
            done,
            total,
            current: position.and_then(|index| Some(title(index, items.as_array()?.get(index)?))),
            items: shown
                .map(|(i, item)| PlanItem { title: title(i, item), status: status(i) })
                .collect(),
        })
    }

    /// As plain text, for the end of a notification.
    pub(in crate::run) fn describe(&self, detail: PlanList) -> String {
        let line = |status, title: &str| match status {
            BlockStatus::Done => format!("\n✓ {title}"),
            BlockStatus::Current => format!("\n→ {title}"),
            BlockStatus::Pending => format!("\n○ {title}"),
        };
        let lines: String = match detail {
            PlanList::Full => {
                self.items.iter().map(|item| line(item.status, &item.title)).collect()
            }
            _ => self.current.iter().map(|title| line(BlockStatus::Current, title)).collect(),
        };
        format!("Plan: {} of {} done{lines}", self.done, self.total)
    }
}
