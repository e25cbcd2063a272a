//! One step: the model works, says that it is done, and is asked for the result.

use anyhow::{Result, bail};
use clew_briefing::{binding_notes, describe_decisions};
use clew_protocol::{Code, DecisionEntry, EntryOutcome, PresentedStep};
use clew_rest::refusal_code;
use serde_json::{Map, Value, json};

use crate::{
    Agent,
    call::Call,
    conversation::{Conversation, Phase},
    messages,
};

const MAX_REPAIRS: u32 = 2;

impl Agent {
    /// Returns the answer that was accepted. With none, the run has to be read again.
    pub(crate) async fn perform(&mut self, mut step: PresentedStep) -> Result<Option<Value>> {
        self.progress.begin(&step.node_id);
        self.learn_window(&step).await;
        let mut talk = self.take_up(&step).await?;
        loop {
            self.record.save(&talk)?;
            match talk.phase.clone() {
                phase @ (Phase::Working | Phase::Reporting) => {
                    match phase {
                        Phase::Working => self.work(&step, &mut talk).await?,
                        _ => self.report(&step, &mut talk).await?,
                    }
                    if matches!(talk.phase, Phase::Submitting(_)) {
                        self.heed_new_notes(&step, &mut talk).await?;
                    }
                }
                Phase::Parked => return self.report_usage(&mut talk).await.map(|()| None),
                Phase::Submitting(answer) => {
                    let next = match self.setup.server.answer(self.run, talk.attempt, &answer).await
                    {
                        Err(error) if is_overtaken(&error) => Err(error),
                        answered => Ok(answered?),
                    };
                    self.report_usage(&mut talk).await?;
                    self.log("step.answer", json!({"node": step.node_id, "refusal": next.as_ref().err().map(ToString::to_string)}))?;
                    match next {
                        Ok(Some(again)) if again.outcome == EntryOutcome::Refused => step = again,
                        Ok(_) => return Ok(Some(answer)),
                        Err(_) => return Ok(None),
                    }
                    self.repair(&step, &mut talk)?;
                }
            }
        }
    }

    /// Sends the model back to work if a person has said something since the step began. There may
    /// be no later step to bring it.
    async fn heed_new_notes(&self, step: &PresentedStep, talk: &mut Conversation) -> Result<()> {
        let decided = self.setup.server.decisions(self.run).await?;
        let notes: Vec<_> = binding_notes(&decided.decisions).collect();
        let is_new = |note: &&DecisionEntry| !talk.has_been_told(&describe_decisions([*note]));
        let is_later = |note: &&DecisionEntry| Some(note.at) > talk.notes_told_until;
        let news = describe_decisions(notes.iter().copied().filter(is_later).filter(is_new));
        talk.notes_told_until = notes.iter().map(|note| note.at).max().max(talk.notes_told_until);
        if !news.is_empty() {
            self.progress.say(&format!("A person has added a note to {}.", step.node_id));
            talk.tell(&self.redactor().text(&format!(
                "A person has just decided this. Bring your work into line with it, then reply DONE.\n\n{news}"
            )));
            (talk.phase, talk.counts.idle_replies) = (Phase::Working, 0);
        }
        Ok(())
    }

    /// The saved conversation if it belongs to this step, and else a new one.
    async fn take_up(&mut self, step: &PresentedStep) -> Result<Conversation> {
        if let Some(mut talk) = self.record.conversation() {
            if talk.phase == Phase::Parked && talk.node == step.node_id {
                talk.tell(&messages::granted(step));
                let (attempt, (counts, ledger)) = (step.attempt_id, Default::default());
                return Ok(Conversation { attempt, phase: Phase::Working, counts, ledger, ..talk });
            }
            if talk.attempt == step.attempt_id {
                return Ok(talk);
            }
            self.report_usage(&mut talk).await?;
        }
        self.log("step.begin", json!({"node": step.node_id}))?;
        let mut task = messages::task(step) + &self.files_of_plan_item(step).await;
        if self.setup.answers_human_steps {
            task += "\n\nThe person who started this run said: \"Work without asking me.\"";
        }
        let [system, task] =
            [messages::system(step), task].map(|it| self.redactor().text(&it).into_owned());
        let mut talk = Conversation::open(step.attempt_id, step.node_id.clone(), &system, &task);
        // A node that failed, or a lock that is open, only needs an empty answer.
        if step.outcome == EntryOutcome::Failed || step.directive.is_none() {
            talk.phase = Phase::Submitting(json!({}));
        }
        Ok(talk)
    }

    /// So that an implementation step need not begin by reading them.
    async fn files_of_plan_item(&self, step: &PresentedStep) -> String {
        if step.advice.as_ref().and_then(|it| it.role.as_deref()) != Some("implementation") {
            return String::new();
        }
        let item = json!({"action": "read", "ref": "artifact:plan-item"});
        let item = self.setup.server.consult(self.run, &item).await.ok().or(step.directive.clone());
        let mut files = String::new();
        for path in messages::paths_in(&item.unwrap_or_default()) {
            if files.len() < self.result_budget() && self.setup.workspace.read(path).is_ok() {
                let text = self.use_tool(&Call::ReadFile { path: path.into(), line: None }).await;
                files += &format!("\n\n## The file {path}, as it is now\n\n{text}");
            }
        }
        files
    }

    pub(crate) fn ask_for_result(step: &PresentedStep, talk: &mut Conversation, preface: &str) {
        let Some(schema) = messages::asked_schema(step) else {
            return talk.phase = Phase::Submitting(json!({}));
        };
        talk.tell(&format!("{preface}Now give the step's result as JSON that fits this schema, and nothing else: {schema}"));
        talk.phase = Phase::Reporting;
    }

    async fn report(&mut self, step: &PresentedStep, talk: &mut Conversation) -> Result<()> {
        let schema = json!({"name": "result", "schema": messages::asked_schema(step)});
        let format = json!({"type": "json_schema", "json_schema": schema});
        let more = Map::from_iter([
            ("tool_choice".into(), "none".into()),
            ("response_format".into(), format),
        ]);
        let reply = self.ask(step, talk, more).await?;
        talk.hear(&reply, &[]);
        let mut answer = match messages::document(&reply.text) {
            Ok(answer) => answer,
            Err(number) if talk.counts.repairs < MAX_REPAIRS => {
                talk.counts.repairs += 1;
                talk.tell(&format!("{number} Give the whole result again."));
                return Ok(());
            }
            Err(number) => bail!("the result for {} was not sent. {number}", step.node_id),
        };
        if let (Some(field), Value::Object(fields)) = (messages::diff_field(step), &mut answer) {
            fields.insert(field.into(), self.setup.workspace.diff().await?.into());
        }
        if reply.is_cut_off && talk.counts.repairs < MAX_REPAIRS {
            talk.counts.repairs += 1;
            talk.tell("That was cut off by the output limit. Give a shorter result.");
        } else {
            talk.phase = Phase::Submitting(answer);
        }
        Ok(())
    }

    /// `step` is the same one again, with the errors of the answer that it refused.
    fn repair(&mut self, step: &PresentedStep, talk: &mut Conversation) -> Result<()> {
        let errors = step.errors.join("\n");
        self.progress.say(&format!("{} refused the result: {errors}", step.node_id));
        talk.tell(&self.shown(&format!(
            "The result was refused:\n{errors}\nGive the whole result again, corrected."
        )));
        let is_parked = step.advice.as_ref().is_some_and(|advice| advice.is_parked);
        (talk.attempt, talk.phase) =
            (step.attempt_id, if is_parked { Phase::Parked } else { Phase::Reporting });
        talk.counts.repairs += 1;
        // Where the server counts repairs, it also decides what follows the last.
        if step.advice.as_ref().is_none_or(|it| it.repairs_left.is_none())
            && talk.counts.repairs > MAX_REPAIRS
        {
            talk.counts.repairs = 0;
            self.record.save(talk)?;
            bail!("no result for {} fitted its schema, after {MAX_REPAIRS} repairs", step.node_id);
        }
        Ok(())
    }
}

/// Whether the run has moved, or now waits for somebody else.
fn is_overtaken(error: &anyhow::Error) -> bool {
    matches!(
        refusal_code(error),
        Some(
            Code::AttemptConflict
                | Code::AttemptStale
                | Code::AttemptOutcomeUnknown
                | Code::ClaimLost
                | Code::ExecutionFinished
                | Code::ExecutionHeld
                | Code::ExecutionLocked
                | Code::StepParked
        )
    )
}
