//! Makes increments of what an agent says that it has used. Pure.
//!
//! Exact tokens come only at the end of a turn, which may last a whole run. So that a limit still
//! bites, the least that each call of the model must have read is reported as the turn goes.

use agent_client_protocol::v1::schema::{PromptResponse, UsageUpdate};
use clew_protocol::TokenUsage;

#[derive(Default)]
pub(super) struct Meter {
    model: String,
    /// The session's cost as last reported, if the agent tells it.
    usd: Option<f64>,
    /// The size of the context, as last heard.
    context: u64,
    /// A tool's result goes to the model in a new call, which reads all of that context again.
    has_used_a_tool: bool,
    /// Reported of this turn so far.
    input_tokens: u64,
}

impl Meter {
    pub(super) fn name_model(&mut self, model: &str) {
        self.model = model.into();
    }

    pub(super) fn note_tool(&mut self) {
        self.has_used_a_tool = true;
    }

    pub(super) fn update(&mut self, update: &UsageUpdate) -> Option<TokenUsage> {
        let is_new_call = std::mem::take(&mut self.has_used_a_tool);
        let read = if is_new_call { self.context.min(update.used) } else { 0 };
        (self.context, self.input_tokens) = (update.used, self.input_tokens.saturating_add(read));

        let cost = update.cost.as_ref().filter(|it| it.currency == "USD" && it.amount >= 0.);
        let before = self.usd;
        self.usd = cost.map(|cost| cost.amount.max(before.unwrap_or(0.))).or(before);
        let usd = self.usd.map(|usd| usd - before.unwrap_or(0.));
        (read > 0 || self.usd != before).then(|| self.usage(u32::from(read > 0), read, 0, usd))
    }

    pub(super) fn end_turn(&mut self, turn: &PromptResponse) -> Option<TokenUsage> {
        let (reported, _) =
            (std::mem::take(&mut self.input_tokens), std::mem::take(&mut self.has_used_a_tool));
        let named =
            turn.meta.as_ref().and_then(|it| it.get("quota")?.pointer("/model_usage/0/model"));
        if let Some(model) = named.and_then(|it| it.as_str()) {
            self.name_model(model);
        }
        let usage = turn.usage.as_ref()?;
        // Some count cached tokens in the input, and some beside it. The total has them either way.
        let input = usage.input_tokens.max(usage.total_tokens.saturating_sub(usage.output_tokens));
        Some(self.usage(
            1,
            input.saturating_sub(reported),
            usage.output_tokens,
            self.usd.map(|_| 0.),
        ))
    }

    fn usage(
        &self,
        calls: u32,
        input_tokens: u64,
        output_tokens: u64,
        usd: Option<f64>,
    ) -> TokenUsage {
        let (model, usd) = (self.model.clone(), usd.and_then(|it| it.try_into().ok()));
        TokenUsage { model, calls, input_tokens, output_tokens, usd, ..TokenUsage::default() }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_turn_is_reported_as_it_goes_and_adds_up_to_its_exact_figures() {
        let (mut meter, mut reports) = (Meter::default(), Vec::new());
        for (used, usd) in [(110, 0.25), (220, 0.75), (330, 0.75)] {
            let update =
                json!({"used": used, "size": 1000, "cost": {"amount": usd, "currency": "USD"}});
            // Said twice, it counts once.
            for _ in 0..2 {
                reports.extend(meter.update(&from_value(update.clone()).unwrap()));
            }
            meter.note_tool();
        }
        let usage = json!({"totalTokens": 660, "inputTokens": 630, "outputTokens": 30});
        reports.extend(
            meter.end_turn(&from_value(json!({"stopReason": "end_turn", "usage": usage})).unwrap()),
        );
        let figures = Vec::from_iter(
            reports.iter().map(|it| (it.input_tokens, it.output_tokens, it.usd.map(f64::from))),
        );
        assert_eq!(
            figures,
            [(0, 0, Some(0.25)), (110, 0, Some(0.5)), (220, 0, Some(0.)), (300, 30, Some(0.))]
        );
    }
}
