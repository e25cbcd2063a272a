//! The blocks of each step that are never clipped.

use std::sync::Arc;

use clew_protocol::{Advice, CommandCheck, MemoryTarget};
use clew_workflow::guidance::{Guidance, INVALID, OK, OnLimit};

use super::{
    Scene,
    offer::Offer,
    sheet::{Sheet, paragraph},
};
use crate::{
    Allowance, Memory, Nudge, Redactor,
    decisions::{describe, is_binding},
    text::fenced,
};

/// A limit on visits is a guard against loops, and reads as a plan unless it is this near.
const VISITS_WORTH_A_WARNING: u32 = 1;

impl Scene<'_> {
    pub(super) fn write_terms(&self, sheet: &mut Sheet<'_>, allowance: &Allowance) {
        if let Some(role) = self.role()
            && let Some(opening) = sheet.open("role", &format!("Your role: {role}"))
        {
            let id = format!("role.{role}");
            let method = sheet.member(&id);
            if method.is_empty() && !sheet.texts.resolve(&id).is_off {
                sheet.warnings.push(format!("Nothing defines the role `{role}`."));
            }
            sheet.close(opening, &paragraph(&method));
        }
        sheet.fixed_text("directive", "Also");
        if let Some(guidance) = self.state.guidance() {
            sheet.data_or_override("contract", "Your answer", &self.contract(guidance, allowance));
        }

        // No override can keep a person's word from the agent.
        let is_off = sheet.texts.resolve("decisions").is_off;
        let shown = self.journal.decisions.iter().filter(|it| !is_off || is_binding(it));
        let decisions = describe(shown);
        if !decisions.is_empty() {
            sheet.insist("decisions", "Decisions", &decisions);
        }
    }

    fn contract(&self, guidance: &Guidance, allowance: &Allowance) -> String {
        let mut terms = Vec::new();
        let outcomes: Vec<_> = guidance.outcomes().map(|outcome| format!("`{outcome}`")).collect();
        if !outcomes.is_empty() {
            terms.push(format!(
                "- `outcome` is `{OK}`, or one of {}. It decides where the run goes. Any but `{OK}` \
                 needs `reasons`, each with a `kind` and a `summary` that the next step can act on.",
                outcomes.join(", "),
            ));
        }
        terms.extend(guidance.diff_field.as_ref().map(|field| {
            format!(
                "- `{field}` holds the whole unified diff of your change, new files included. It is \
                 checked against the required standards."
            )
        }));
        let step = &self.journal.step;
        if let Some(most) = allowance.repairs.filter(|_| step.refusals > 0 && step.parked.is_none())
        {
            let then = match self.state.has_output(INVALID) {
                true => "the run goes on without this result",
                false => "the run waits for a person",
            };
            terms.push(format!("- repairsLeft: {}. After that, {then}.", self.tries_left(most)));
        }
        terms.extend(step.refused_in.map(|entry| {
            format!("- Your refused answer is kept as `artifact:invalid-output@{entry}`.")
        }));
        terms.join("\n")
    }

    /// The first answer is no repair.
    fn tries_left(&self, most: u32) -> u32 {
        (most + 1).saturating_sub(self.journal.step.refusals.max(1))
    }

    pub(super) fn write_volatile(
        &self,
        sheet: &mut Sheet<'_>,
        allowance: &Allowance,
        nudges: &[Nudge],
        is_briefed: bool,
    ) {
        let Memory { notes, profile, notes_revision, profile_revision, is_withheld } = self.memory;
        for (id, title, target, entries, revision) in [
            ("memory", "Memory", MemoryTarget::Memory, notes, notes_revision),
            ("profile", "About the person", MemoryTarget::User, profile, profile_revision),
        ] {
            if !entries.is_empty() {
                let title = format!(
                    "{title} ({} of {} characters)",
                    Memory::used(entries),
                    Memory::cap(target)
                );
                let list = format!("- {}", entries.join("\n- "));
                sheet.data(id, &title, &fenced(&sheet.redactor.text(&list)));
                let record = sheet.records.last_mut().map(Arc::make_mut);
                record.into_iter().for_each(|it| it.version = Some(*revision));
            }
        }
        if is_briefed && !is_withheld {
            sheet.fixed_text("memory_prompt", "Before you answer");
        }
        match self.journal.obstacle() {
            Some(obstacle) if self.journal.parked().is_some() => {
                let url = &self.environment.run_url;
                let text = format!(
                    "{obstacle} Do not answer it. Give the person this link: {url}/decisions"
                );
                sheet.insist("limits", "This step is parked", &text);
            }
            Some(obstacle) => sheet.insist("limits", "Limits", &obstacle.message),
            None => self.state.guidance().into_iter().for_each(|guidance| {
                sheet.data_or_override("limits", "Limits", &self.limits(guidance, allowance));
            }),
        }
        let mut texts = String::new();
        for nudge in nudges.iter().filter(|nudge| !self.texts().nudge(**nudge).is_empty()) {
            texts += &paragraph(&sheet.member(&format!("nudge.{nudge}")));
            sheet.nudges.push(nudge.to_string());
        }
        sheet.data("nudges", "Take note", texts.trim());
    }

    /// Only those that the author has set. The usual ones are guards, which a nudge announces.
    fn limits(&self, guidance: &Guidance, allowance: &Allowance) -> String {
        let (limits, models) = (guidance.limits.unwrap_or_default(), guidance.models.join(", "));
        let visit = self.journal.visits.get(self.state.node_id()).map_or(1, |visits| visits.count);
        let is_near =
            |most: &u32| visit > 1 && most.saturating_sub(visit) <= VISITS_WORTH_A_WARNING;
        let effort = guidance.reasoning_effort.as_ref();
        let sentences = [
            allowance
                .visits
                .filter(is_near)
                .map(|most| format!("This is visit {visit} of {most}.")),
            limits.max_server_calls.map(|most| format!("At most {most} `context` calls.")),
            limits.max_duration.map(|most| format!("At most {} minutes.", most.as_secs() / 60)),
            limits.max_tool_calls.map(|most| format!("Aim for {most} tool calls or fewer.")),
            effort.map(|effort| format!("Advised reasoning effort: {effort}.")),
            (!models.is_empty()).then(|| format!("Advised models: {models}.")),
        ];
        sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    pub(super) fn advice(
        &self,
        allowance: &Allowance,
        offer: &Offer,
        redactor: &Redactor,
    ) -> Option<Advice> {
        let guidance = self.state.guidance()?;
        let commands = offer.with_commands.iter().filter_map(|entry| {
            let command = redactor.text(entry.item.check.command.as_ref()?).into_owned();
            Some(CommandCheck {
                standard: entry.reference(),
                command,
                required: entry.item.is_required,
            })
        });
        Some(Advice {
            role: guidance.role.clone(),
            max_tool_calls: allowance.tool_calls,
            max_model_calls: allowance.model_calls,
            reasoning_effort: allowance.reasoning_effort.clone(),
            models: guidance.models.clone(),
            on_limit: if allowance.on_limit == OnLimit::Ask { "ask" } else { "finish" }.into(),
            repairs_left: allowance.repairs.map(|most| self.tries_left(most)),
            is_parked: self.journal.parked().is_some(),
            diff_field: guidance.diff_field.clone(),
            commands: commands.collect(),
        })
    }
}
