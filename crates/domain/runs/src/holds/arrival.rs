//! Opening a hold in the commit of the turn that came to it.

use clew_protocol::{Actor, Result, RunAccess, links, to_store};
use clew_store::{NewApproval, NewHold};
use clew_workflow::{Awaited, Hold, Next, Outcome, Workflow};

use crate::Engine;

impl Engine {
    /// Adds to the task what only the server knows: where to go, and how to wait.
    pub(crate) fn open_hold(
        &self,
        access: RunAccess,
        visit: i64,
        outcome: &mut Outcome,
    ) -> Result<Option<NewHold>> {
        let (Some(Hold { awaited, expires_after }), Next::Task(task)) =
            (&outcome.hold, &mut outcome.next)
        else {
            return Ok(None);
        };
        let (run, mut approval, mut endpoint, mut issuer) = (access.run, None, None, None);
        match awaited {
            Awaited::Approval { approvers, quorum, not_starter, .. } => {
                let link = format!("{}{}", self.public_url, links::approval(run, visit));
                task.directive += &format!("\n\nApproval link: {link}");
                approval = Some(NewApproval {
                    approvers: approvers.clone(),
                    not_starter: *not_starter,
                    quorum: *quorum,
                    notice: format!("approve or return its work at {link}"),
                });
            }
            Awaited::Check { endpoint: name, .. } => endpoint = Some(name.clone()),
            Awaited::Attestation { issuer: name, .. } => {
                issuer = Some(name.clone());
                let path = links::attestation(access.tenant(), run, visit);
                task.directive += &format!("\n\nAudience: {}{path}", self.public_url);
            }
            _ => {}
        }
        task.directive += &format!(
            "\n\nDo not call `step`. Call session({{ action: \"wait\", executionId: \"{run}\", \
             attemptId }}) with the Step attempt ID above, until it gives you the next task."
        );
        Ok(Some(NewHold {
            visit,
            node_id: outcome.state.node_id().into(),
            awaited: to_store(awaited)?,
            expires_after: *expires_after,
            is_polled: endpoint.is_some(),
            approval,
            endpoint,
            issuer,
            fan_out: None,
        }))
    }

    /// Why a run of this workflow could never get its evidence.
    pub(crate) async fn missing_source(
        &self,
        actor: Actor,
        workflow: &Workflow,
    ) -> Result<Option<String>> {
        let (mut endpoints, mut issuers) = workflow.evidence_sources();
        if endpoints.is_empty() && issuers.is_empty() {
            return Ok(None);
        }
        let mut tenant = self.store.tenant(actor.tenant).await?;
        let (known, trusted) = (tenant.endpoints().await?, tenant.issuers().await?);
        endpoints.retain(|name| known.iter().all(|it| it.name != *name));
        issuers.retain(|name| trusted.iter().all(|it| it.name != *name));
        let endpoint = endpoints.first().map(|name| ("endpoint", name));
        Ok(endpoint.or(issuers.first().map(|name| ("issuer", name))).map(|(kind, name)| {
            format!(
                "This workflow takes evidence from the {kind} \"{name}\", which your organization \
                 does not have. An administrator can add it at {}{}.",
                self.public_url,
                links::EVIDENCE,
            )
        }))
    }
}
