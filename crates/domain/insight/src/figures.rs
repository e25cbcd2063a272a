//! How a workflow's runs have gone, from the worker's counts of their transitions.

use std::collections::{BTreeSet, HashMap};

use clew_identity::{Permit, action::ReadRuns};
use clew_protocol::{Result, VersionId, WorkflowId};
use clew_store::{TransitionRow, VersionRow};

use crate::Insight;

/// The most frequent kinds of move. Only a workflow of many versions and models has more.
const MAX_TRANSITIONS: i64 = 20_000;
/// Of versions, and of models.
const MAX_COMPARED: usize = 20;

/// Which runs to count.
#[derive(Clone, Copy, Debug, Default)]
pub struct Slice<'a> {
    pub version: Option<VersionId>,
    pub model: Option<&'a str>,
}

#[derive(Debug)]
pub struct Report {
    pub figures: Figures,
    /// Each version that has had runs, newest first, with its figures in the chosen model.
    pub versions: Vec<(VersionRow, Figures)>,
    /// The same for each model that a client has named.
    pub models: Vec<(String, Figures)>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Figures {
    pub started: i64,
    pub completed: i64,
    pub failed: i64,
    pub all_nodes: NodeFigures,
    /// In the order of the flow.
    pub nodes: Vec<(String, NodeFigures)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NodeFigures {
    pub accepted: i64,
    pub at_first_try: i64,
    /// Answers that were refused.
    pub repairs: i64,
    /// How often a run was sent back to it.
    pub returns: i64,
    /// Runs that were stopped there, and that stand there now.
    pub stopped: i64,
    pub waiting: i64,
    millis: i64,
}

impl NodeFigures {
    /// For one accepted answer, its repairs included.
    pub fn mean_millis(&self) -> Option<i64> {
        self.millis.checked_div(self.accepted)
    }

    fn leave(&mut self, by: &TransitionRow) {
        self.waiting -= by.count;
        match by.result.as_str() {
            "accepted" | "repaired" => self.accepted += by.count,
            "refused" => self.repairs += by.count,
            "stopped" => return self.stopped += by.count,
            _ => return,
        }
        self.at_first_try += if by.result == "accepted" { by.count } else { 0 };
        self.millis += by.millis;
    }

    fn enter(&mut self, by: &TransitionRow, is_way_back: bool) {
        self.waiting += by.count;
        if is_way_back && matches!(by.result.as_str(), "accepted" | "repaired" | "moved") {
            self.returns += by.count;
        }
    }
}

impl Figures {
    fn of(transitions: &[TransitionRow], slice: Slice<'_>, flow: &[&str]) -> Self {
        let ranks: HashMap<_, _> = flow.iter().copied().zip(0_usize..).collect();
        let (mut all, mut nodes) = (Self::default(), HashMap::<&str, NodeFigures>::new());
        for row in transitions.iter().filter(|row| slice.has(row)) {
            let (from, to) = (row.from_node.as_str(), row.to_node.as_str());
            if from.is_empty() {
                all.started += row.count;
            } else {
                // A run counts for the version that it has gone on to.
                all.started -= if row.result == "left" { row.count } else { 0 };
                nodes.entry(from).or_default().leave(row);
                all.all_nodes.leave(row);
            }
            if to == TransitionRow::FAILED {
                all.failed += row.count;
            } else if !to.is_empty() {
                let is_way_back = ranks.get(to).zip(ranks.get(from)).is_some_and(|(a, b)| a <= b);
                nodes.entry(to).or_default().enter(row, is_way_back);
                all.all_nodes.enter(row, is_way_back);
            } else if !matches!(row.result.as_str(), "stopped" | "left") {
                all.completed += row.count;
            }
        }
        // A run that changes its model leaves a node in another slice than it came.
        let bounded = |it: NodeFigures| NodeFigures { waiting: it.waiting.max(0), ..it };
        all.nodes = nodes.into_iter().map(|(id, it)| (id.into(), bounded(it))).collect();
        all.nodes
            .sort_by_key(|(id, _)| (*ranks.get(id.as_str()).unwrap_or(&usize::MAX), id.clone()));
        Self { all_nodes: bounded(all.all_nodes), started: all.started.max(0), ..all }
    }
}

impl Slice<'_> {
    fn has(&self, row: &TransitionRow) -> bool {
        self.version.is_none_or(|version| version == row.version)
            && self.model.is_none_or(|model| model == row.model)
    }
}

impl Insight {
    /// Of everybody's runs. The caller has checked that the viewer may use the workflow, whose
    /// version `current` gives the nodes their order.
    pub async fn report(
        &self,
        by: Permit<ReadRuns>,
        (workflow, current): (WorkflowId, VersionId),
        slice: Slice<'_>,
    ) -> Result<Report> {
        let diagram = self.diagram(by.actor().tenant, current).await?;
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let transitions = tenant.transitions(workflow, MAX_TRANSITIONS).await?;
        let versions =
            tenant.versions(&Vec::from_iter(transitions.iter().map(|it| it.version))).await?;
        drop(tenant);

        let flow = diagram.graph.flow();
        let figures = |slice| Figures::of(&transitions, slice, &flow);
        let of_version = |row: VersionRow| {
            let figures = figures(Slice { version: Some(row.id), ..slice });
            (row, figures)
        };
        let models: BTreeSet<_> = transitions.iter().map(|row| row.model.as_str()).collect();
        let models = models.into_iter().filter(|model| !model.is_empty()).take(MAX_COMPARED);
        Ok(Report {
            figures: figures(slice),
            versions: versions.into_iter().take(MAX_COMPARED).map(of_version).collect(),
            models: models
                .map(|it| (it.into(), figures(Slice { model: Some(it), ..slice })))
                .collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moves_add_up_to_where_runs_stand_and_how_they_got_there() {
        let version = VersionId::generate();
        let transitions = [
            ("", "work", "moved", 4, 0),
            ("work", "work", "refused", 2, 100),
            ("work", "review", "repaired", 1, 200),
            ("work", "review", "accepted", 2, 600),
            ("review", "work", "accepted", 1, 0),
            ("review", "", "accepted", 1, 0),
            ("review", "", "stopped", 1, 9_000),
        ]
        .map(|(from, to, result, count, millis)| {
            let (from_node, to_node, result) = (from.into(), to.into(), result.into());
            TransitionRow { version, model: "m".into(), from_node, to_node, result, count, millis }
        });
        let figures = Figures::of(&transitions, Slice::default(), &["work", "review"]);
        assert_eq!((figures.started, figures.completed, figures.all_nodes.stopped), (4, 1, 1));
        let [(_, work), (_, review)] = figures.nodes[..] else { panic!("{figures:?}") };
        assert_eq!((work.at_first_try, work.repairs, work.returns, work.waiting), (2, 2, 1, 2));
        assert_eq!((work.mean_millis(), review.mean_millis()), (Some(300), Some(0)));
        let other = Slice { model: Some("n"), version: None };
        assert_eq!(Figures::of(&transitions, other, &[]), Figures::default());
    }
}
