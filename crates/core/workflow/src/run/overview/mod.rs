//! A run laid over its workflow's `progress` outline.

mod gate;
mod picture;
mod plan;
mod stage;

use serde::Serialize;

use self::picture::Row;
pub use self::{
    gate::GateWords,
    picture::{BlockStatus, Picture},
    plan::{Plan, PlanItem},
    stage::Position,
};
use super::{
    Environment, RunState,
    state::{Frame, Status},
};
use crate::{
    definition::{Action, Block, Node, Text},
    limits::{Budget, Limit},
    scope::Scope,
    template::{Renderer, UNDEFINED},
};

/// A text is `None` until the run has all of the values that it shows.
#[derive(Debug, Default, Serialize)]
pub struct Overview {
    pub title: Option<String>,
    pub goal: Option<String>,
    pub facts: Vec<ShownFact>,
    /// Empty if the workflow has no outline.
    pub blocks: Vec<ShownBlock>,
}

#[derive(Debug, Serialize)]
pub struct ShownFact {
    pub label: Option<String>,
    pub value: Option<String>,
    pub tone: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct ShownBlock {
    pub id: String,
    pub label: String,
    pub status: BlockStatus,
    pub summary: Option<String>,
    pub details: Vec<String>,
    pub outcome: Option<String>,
    pub next: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub list: Option<Plan>,
}

/// Where a run had been at some earlier time, which only its host remembers.
#[derive(Debug, Clone)]
pub struct Trail {
    pub entered: Vec<String>,
    /// `None` if it had ended.
    pub waiting_on: Option<String>,
}

impl RunState {
    /// With a `trail`, the blocks stand as they did then. The texts always show today's values.
    pub fn overview(
        &self,
        environment: &Environment,
        trail: Option<&Trail>,
    ) -> Result<Overview, Limit> {
        let (root, budget) = (&self.root, &mut Budget::default());
        let scope = root.scope(environment);
        match trail {
            Some(Trail { entered, waiting_on }) => {
                let current =
                    waiting_on.as_ref().and_then(|id| root.program.workflow.graph.find(id));
                let was_entered = |node: &Node| entered.iter().any(|id| **id == *node.id);
                root.overview(scope, current.map(|node| &**node), was_entered, budget)
            }
            None => {
                let current = Some(&*root.node).filter(|_| self.status != Status::Completed);
                root.overview(scope, current, |node| root.has_passed(node), budget)
            }
        }
    }
}

impl Frame {
    /// A node leaves its result in the context. A subgraph leaves none, so the next node tells.
    pub(super) fn has_passed(&self, node: &Node) -> bool {
        let was_reached =
            |node: &Node| node.id == self.node.id || self.context.get(&node.id).is_some();
        let next = || self.program.workflow.graph.target(node.connections.get(node.main_output())?);
        was_reached(node)
            || matches!(node.action, Action::Subgraph(_)) && next().is_some_and(|n| was_reached(n))
    }

    pub(super) fn overview(
        &self,
        scope: Scope<'_>,
        current: Option<&Node>,
        was_entered: impl Fn(&Node) -> bool,
        budget: &mut Budget,
    ) -> Result<Overview, Limit> {
        let workflow = &self.program.workflow;
        let Some(outline) = &workflow.outline else { return Ok(Overview::default()) };
        let mut texts = Texts(Renderer::new(scope, budget));
        let mut overview = Overview {
            title: texts.show(outline.title.as_ref())?,
            goal: texts.show(outline.goal.as_ref())?,
            ..Overview::default()
        };
        for fact in &outline.facts {
            let (label, value) = (texts.show(Some(&fact.label))?, texts.show(Some(&fact.value))?);
            overview.facts.push(ShownFact { label, value, tone: fact.tone.clone() });
        }
        for block in &outline.blocks {
            let active = current.filter(|node| node.is_in(block));
            let mut members = workflow.graph.nodes.iter().filter(|node| node.is_in(block));
            let status = match active {
                Some(_) => BlockStatus::Current,
                None if members.any(|node| was_entered(node)) => BlockStatus::Done,
                None => BlockStatus::Pending,
            };
            let list = block.list.as_ref().and_then(|paths| Plan::read(paths, &scope));
            overview.blocks.push(ShownBlock { list, ..texts.block(block, active, status)? });
        }
        Ok(overview)
    }
}

impl Node {
    pub(in crate::run) fn is_in(&self, block: &Block) -> bool {
        self.outline.block.as_ref().is_some_and(|id| id.item == block.id.item)
    }
}

struct Texts<'a, 'r>(Renderer<'a, 'r>);

impl Texts<'_, '_> {
    fn show(&mut self, text: Option<&Text>) -> Result<Option<String>, Limit> {
        let shown = text.map(|text| self.0.render(text)).transpose()?;
        Ok(shown.filter(|text| !text.trim().is_empty() && !text.contains(UNDEFINED)))
    }

    /// The active node's text, else the block's own.
    fn either(
        &mut self,
        active: Option<&Text>,
        own: Option<&Text>,
    ) -> Result<Option<String>, Limit> {
        self.show(active)?.map_or_else(|| self.show(own), |shown| Ok(Some(shown)))
    }

    fn block(
        &mut self,
        block: &Block,
        active: Option<&Node>,
        status: BlockStatus,
    ) -> Result<ShownBlock, Limit> {
        let label = active.and_then(|node| node.outline.active_label.as_ref());
        let own = &block.content;
        let content = active.map_or(own, |node| &node.outline.active_content);
        let details = if content.details.is_empty() { &own.details } else { &content.details };
        let details = details.iter().filter_map(|text| self.show(Some(text)).transpose());
        Ok(ShownBlock {
            details: details.collect::<Result<_, _>>()?,
            id: block.id.item.clone(),
            label: self.either(label, Some(&block.label))?.unwrap_or_else(|| block.id.item.clone()),
            status,
            summary: self.either(content.summary.as_ref(), own.summary.as_ref())?,
            outcome: self.either(content.outcome.as_ref(), own.outcome.as_ref())?,
            next: self.either(content.next.as_ref(), own.next.as_ref())?,
            list: None,
        })
    }
}

impl Picture {
    /// `None` if there is no outline to draw.
    pub fn of(overview: Overview) -> Option<Self> {
        let row = |ShownBlock { status, label, summary, list, .. }| Row {
            status,
            label,
            summary: summary.unwrap_or_default(),
            count: list.map(|plan| (plan.done, plan.total)),
        };
        let rows: Vec<_> = overview.blocks.into_iter().map(row).collect();
        let title = overview.title.unwrap_or_else(|| "Progress".into());
        (!rows.is_empty()).then_some(Self { title, rows, ending: None })
    }
}
