//! All that waits for a person.

use askama::Template;
use clew_accounts::ChannelSummary;
use clew_gates::{Confirmation, PendingApproval};
use clew_identity::action::{Confirm, KeepAccount, ManageTriggers, ManageWebhooks, Promote};
use clew_insight::{LineFilter, Seen};
use clew_library::ProtectionRow;
use clew_protocol::{Concern, DisplayStatus, ExecutionId, Result, Trigger, links};
use clew_store::WebhookRow;

use crate::{
    console::Console,
    people::People,
    show,
    view::{Notice, Page, render},
};

pub(crate) const TAB: &str = "/inbox";
const SHOWN: u32 = 200;
const WAITING: [DisplayStatus; 2] = [DisplayStatus::WaitingUser, DisplayStatus::Locked];
/// Those that no agent or runner can mend.
const STUCK: [Concern; 5] =
    [Concern::Withdrawn, Concern::Interrupted, Concern::Failed, Concern::Unmet, Concern::Orphaned];

#[derive(Template)]
#[template(path = "inbox.html")]
struct Inbox<'a> {
    console: &'a Console,
    notice: Notice,
    runs: Vec<Seen>,
    approvals: Vec<(PendingApproval, Seen)>,
    confirmations: Vec<Confirmation>,
    /// Their own, which are for others to answer, or have been answered.
    requests: Vec<Confirmation>,
    /// Those with a draft or a deletion that waits.
    workflows: Vec<ProtectionRow>,
    proposed_skills: usize,
    failing: Failing,
    people: People,
}

/// What this person has to mend.
#[derive(Default)]
struct Failing {
    triggers: Vec<Trigger>,
    webhooks: Vec<WebhookRow>,
    channels: Vec<ChannelSummary>,
}

impl Inbox<'_> {
    fn is_empty(&self) -> bool {
        let Failing { triggers, webhooks, channels } = &self.failing;
        let waiting = self.runs.len() + self.approvals.len() + self.confirmations.len();
        let failing = triggers.len() + webhooks.len() + channels.len();
        waiting + self.workflows.len() + self.proposed_skills + failing == 0
    }
}

/// The word for what a run needs, and the class of its tag.
fn need(run: &Seen) -> (&'static str, &'static str) {
    match run.line.concern {
        None | Some(Concern::Unanswered) if run.line.status == DisplayStatus::Locked => {
            ("PIN", "warn")
        }
        None | Some(Concern::Unanswered) if run.line.is_at_gate => ("step", "warn"),
        None | Some(Concern::Unanswered) => ("question", "warn"),
        Some(_) => show::state(run),
    }
}

pub(crate) async fn list(console: Console) -> Page {
    let edge = &console.edge;
    let filter =
        LineFilter { statuses: Some(&WAITING), concerns: Some(&STUCK), ..LineFilter::default() };
    let mut runs = edge.insight.attended(console.permit()?, filter, SHOWN).await?;
    // An approval is listed for those who may give it, whoever's run it is.
    runs.retain(|run| {
        !run.line.awaits_approval || run.line.concern.is_some_and(|it| it != Concern::Unanswered)
    });
    let is_to_answer = |it: &Confirmation| !it.is_over && console.may::<Confirm>();
    let (confirmations, requests): (Vec<_>, _) =
        edge.gates.confirmations(console.caller()).await?.into_iter().partition(is_to_answer);
    let mut workflows = match console.permit() {
        Ok(permit) => edge.library.protections(&permit).await?,
        Err(_) => Vec::new(),
    };
    workflows.retain(|it| it.drafted_at.is_some() || it.deletion_asked_at.is_some());
    let proposed_skills = match console.may::<Promote>() {
        true => edge.knowledge.proposals(&console.permit()?).await?.len(),
        false => 0,
    };
    let handles = confirmations.iter().map(|it| &it.requester_handle).collect();
    let page = Inbox {
        people: People::named(&console, handles).await?,
        approvals: approvals(&console).await?,
        failing: failing(&console).await?,
        console: &console,
        notice: Notice::None,
        runs,
        confirmations,
        requests,
        workflows,
        proposed_skills,
    };
    render(None, &page)
}

async fn approvals(console: &Console) -> Result<Vec<(PendingApproval, Seen)>> {
    let pending = console.edge.gates.pending_approvals(&console.permit()?).await?;
    let ids: Vec<ExecutionId> = pending.iter().map(|it| it.run).collect();
    let mut runs = console.edge.insight.under_review(console.permit()?, &ids).await?;
    let with_run = |it: PendingApproval| {
        let place = runs.iter().position(|run| run.line.id == it.run)?;
        Some((it, runs.swap_remove(place)))
    };
    Ok(pending.into_iter().filter_map(with_run).collect())
}

async fn failing(console: &Console) -> Result<Failing> {
    let (edge, own) = (&console.edge, console.permit::<KeepAccount>()?);
    let mut failing = Failing {
        channels: edge.accounts.list_channels(&own, &own.actor().user.to_string()).await?,
        ..Failing::default()
    };
    // One that a failure has turned off stays so, whatever a test says.
    failing.channels.retain(|it| {
        let counted = if it.enabled { 1 } else { usize::MAX };
        it.deliveries.iter().take(counted).any(|delivery| delivery.error.is_some())
    });
    if console.may::<ManageTriggers>() {
        failing.triggers = edge.triggers.list(&console.permit()?, None, true, SHOWN).await?;
    }
    if console.may::<ManageWebhooks>() {
        failing.webhooks = edge.accounts.list_webhooks(&console.permit()?).await?;
        failing.webhooks.retain(|it| it.last_error.is_some() || it.disabled_at.is_some());
    }
    Ok(failing)
}
