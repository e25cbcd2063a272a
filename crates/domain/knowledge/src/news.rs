//! What has been decided about a run since its step was presented.

use clew_protocol::{
    Actor, Decider, DecisionEntry, EntryKind, ExecutionId, Problem, Result, stored,
};

use crate::Knowledge;

impl Knowledge {
    /// Titled sections, or nothing. They are told until the next step has them, since a reply can
    /// be lost.
    pub async fn news(&self, owner: Actor, run: ExecutionId) -> Result<String> {
        let rows = self.store.tenant(owner.tenant).await?.since_presented(owner.user, run).await?;
        let (mut decisions, mut text) = (Vec::new(), String::new());
        for (kind, input) in rows {
            if kind == EntryKind::Limit {
                let limit: String = stored(&input)?;
                text = format!("\n\n## A limit was reached\n\n{limit}");
            } else {
                decisions.push(
                    serde_json::from_slice::<DecisionEntry>(&input).map_err(Problem::internal)?,
                );
            }
        }
        decisions.retain(|decision| matches!(decision.actor, Decider::Person(_)));
        if !decisions.is_empty() {
            let decisions = clew_briefing::describe_decisions(&decisions);
            text += &format!("\n\n## New decisions, which hold for this step too\n\n{decisions}");
        }
        Ok(text)
    }
}
