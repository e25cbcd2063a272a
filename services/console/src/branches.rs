//! The grid of a run's branches.

use clew_protocol::{
    Branch, BranchStatus, Branches, DisplayStatus, ExecutionId, FanOutStatus, FanOutSummary,
    ListBranches, Result, excerpt,
};

use crate::{console::Console, fields::Fields, show};

const CELLS: u32 = 120;
const ITEM_CHARS: usize = 80;

pub(crate) struct Grid {
    pub(crate) fan_out: FanOutSummary,
    pub(crate) branches: Vec<Branch>,
    pub(crate) only: Option<BranchStatus>,
    pub(crate) from: u32,
    pub(crate) next: Option<i32>,
    /// Only the branches of a run's latest parallel node can be run again.
    pub(crate) is_latest: bool,
}

impl Grid {
    /// `None` if the run has come to no parallel node.
    pub(crate) async fn of(
        console: &Console,
        run: ExecutionId,
        query: &Fields,
    ) -> Result<Option<Self>> {
        let list = async |asked| console.edge.runs.ask(console.caller(), run, asked).await;
        let only = BranchStatus::ALL.into_iter().find(|it| it.to_string() == query.get("branches"));
        let (visit, from) = (query.parsed("visit")?, query.parsed("from")?.unwrap_or(0));
        let asked =
            ListBranches { visit, status: only, from, limit: CELLS, ..ListBranches::default() };
        let Branches { fan_out, branches, next_offset: next } = *list(asked).await?;
        let Some(fan_out) = fan_out else { return Ok(None) };
        let is_latest = visit.is_none()
            || list(ListBranches::default()).await?.fan_out.map(|latest| latest.visit) == visit;
        Ok(Some(Self { fan_out, branches, only, from, next, is_latest }))
    }

    /// Whether it can change while the run's own row does not.
    pub(crate) fn is_live(&self) -> bool {
        self.fan_out.status == FanOutStatus::Running || self.fan_out.running > 0
    }

    /// Its word, and the class of its tag.
    pub(crate) fn status(&self) -> (FanOutStatus, &'static str) {
        let tone = match self.fan_out.status {
            FanOutStatus::Running => "busy",
            FanOutStatus::Succeeded => "good",
            FanOutStatus::Failed | FanOutStatus::Expired => "bad",
            FanOutStatus::Abandoned => "",
        };
        (self.fan_out.status, tone)
    }

    pub(crate) fn percent_ended(&self) -> i64 {
        let FanOutSummary { succeeded, failed, total, .. } = self.fan_out;
        show::percent(i64::from(succeeded + failed), i64::from(total))
    }

    /// The query of this grid, with another filter or from another index.
    pub(crate) fn link(&self, only: Option<BranchStatus>, from: i32) -> String {
        let visit = if self.is_latest { String::new() } else { self.fan_out.visit.to_string() };
        let only = only.map(|status| status.to_string()).unwrap_or_default();
        format!("?visit={visit}&branches={only}&from={from}")
    }
}

/// Its name, or else its item.
pub(crate) fn label(branch: &Branch) -> String {
    let item =
        branch.item.as_ref().map(|it| it.as_str().map_or_else(|| it.to_string(), Into::into));
    let label = branch.name.clone().or(item).filter(|label| !label.trim().is_empty());
    label.map_or_else(|| format!("Branch {}", branch.index), |it| excerpt(&it, ITEM_CHARS).into())
}

/// Its word, and the class of its tag.
pub(crate) fn state(branch: &Branch) -> (&'static str, &'static str) {
    match (branch.status, branch.display_status) {
        (_, Some(status @ (DisplayStatus::WaitingUser | DisplayStatus::Locked))) => {
            show::status(status)
        }
        (BranchStatus::Running, _) if branch.pool.is_some() && branch.holder.is_none() => {
            ("offered", "")
        }
        (BranchStatus::Running, _) => ("running", "busy"),
        (BranchStatus::Pending, _) => ("pending", ""),
        (BranchStatus::Completed, _) => ("completed", "good"),
        (BranchStatus::Failed, _) => ("failed", "bad"),
        (BranchStatus::Stopped, _) => ("stopped", ""),
    }
}
