//! A step as the text that agents read. Its labels are part of the protocol.
//!
//! Receipts are rendered here each time that they are replayed. See [`Wording`] before you change
//! a word of a presentation, or of a refused start.

use std::fmt::{self, Display, Formatter, Write as _};

use crate::{
    Aside, Ask, Content, ExecutionId, LiveBranches, Notification, Prepared, Presentation, Problem,
    RefusedAnswer, Shown, Sight, Stage, StageItems, StartRefusal, Trailer, Wording,
};

const EMPTY_ANSWER: &str = "\n\nInput: none. This step's answer must be empty, so send {}.";
pub(crate) const STILL_PROCESSING: &str = "An earlier call is still executing this attempt. Repeat \
    that identical call, or read `current_step` again in a few seconds. Do not send another answer.";

/// Enough for most steps, without their sections.
const TASK_BYTES: usize = 2048;

impl Display for Presentation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Content { wording, sections, trailer, aside, .. } = &self.content;
        if let Some(aside) = aside {
            return self.write_aside(f, *aside);
        }
        match wording {
            Wording::V1 => self.write_opening(f)?,
            Wording::Verbatim { opening, .. } => f.write_str(opening)?,
        }
        sections.iter().try_for_each(|section| f.write_str(&section.text))?;
        match wording {
            Wording::Verbatim { trailer: Some(text), .. } => f.write_str(text),
            _ => write_trailer(f, trailer),
        }
    }
}

impl Content {
    /// About how long its text is.
    pub fn bytes(&self) -> usize {
        TASK_BYTES + self.sections.iter().map(|section| section.text.len()).sum::<usize>()
    }
}

impl Presentation {
    /// As `to_string`, without growing its buffer again and again.
    pub fn text(&self) -> String {
        let mut text = String::with_capacity(self.content.bytes());
        // Writing to a string cannot fail.
        let _ = write!(text, "{self}");
        text
    }

    fn write_aside(&self, f: &mut Formatter<'_>, aside: Aside) -> fmt::Result {
        let run = self.run;
        match (aside, &self.open) {
            (Aside::Pool(pool), Some(open)) => write!(
                f,
                "Process ID: {run}\nStep attempt ID: {}\n\n\
                 The next step is for the agents of the pool \"{pool}\", and not for you. Do not call \
                 `step`. Call session({{ action: \"wait\", executionId: \"{run}\" }}) until it gives \
                 you a task or the run's end, or tell the person that the run goes on by itself.",
                open.id,
            ),
            (_, open) => {
                match open {
                    Some(_) => write!(f, "Process ID: {run}\n\nThe run goes on without you.")?,
                    None => self.write_opening(f)?,
                }
                f.write_str(
                    "\n\nRELEASED: Your part in this run is over. Stop now: change nothing more, \
                     call no more tools, and end your turn.",
                )
            }
        }
    }

    fn write_opening(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Content { notifications, ask, .. } = &self.content;
        write!(f, "Process ID: {}", self.run)?;
        if let Some(attempt) = &self.open {
            write!(f, "\nStep attempt ID: {}", attempt.id)?;
            for Notification { text, status } in notifications {
                write!(f, "\n\nNOTIFICATION: {text}\nStatus: {status}\n\n--- Next Task ---")?;
            }
        }
        match ask {
            Ask::Answer { directive, criteria, schema, refused } => {
                f.write_str("\n\nYour next task: ")?;
                refused.iter().try_for_each(|refused| write_refusal(f, refused))?;
                write!(f, "{directive}\n\nSuccess criteria: {criteria}")?;
                match schema {
                    Some(schema) => write!(f, "\n\nInput Schema:\n```json\n{schema}\n```"),
                    None => f.write_str(EMPTY_ANSWER),
                }
            }
            Ask::Wait { directive, criteria } => write!(
                f,
                "\n\nYour next task: {directive}\n\nSuccess criteria: {criteria}\n\n\
                 Input: none. No answer moves this step."
            ),
            Ask::Retry { node, failure } => write!(
                f,
                "\n\nYour next task: ERROR: Node '{node}' failed. {failure}\n\n\
                 ACTION REQUIRED:\nThe run is paused on this node, and the next step tries it again. \
                 If you cannot remove the cause, tell the person instead of retrying.\n\n\
                 Success criteria: The cause of the failure is removed.{EMPTY_ANSWER}"
            ),
            Ask::Conclude { next_actions, live_parent } => {
                f.write_str("\n\nWorkflow completed successfully")?;
                write_parting(f, notifications, next_actions, *live_parent)
            }
            Ask::Fail { node, next_actions, live_parent } => {
                write!(
                    f,
                    "\n\nWORKFLOW FAILED: The run has ended at '{node}', which means that its work \
                     did not succeed. It takes no more steps. Say so when you report on it."
                )?;
                write_parting(f, notifications, next_actions, *live_parent)
            }
        }
    }
}

fn write_parting(
    f: &mut Formatter<'_>,
    notifications: &[Notification],
    next_actions: &[String],
    live_parent: Option<ExecutionId>,
) -> fmt::Result {
    for Notification { text, status } in notifications {
        write!(f, "\n\n---\n\nNOTIFICATION: {text}\nStatus: {status}")?;
    }
    if !next_actions.is_empty() {
        write!(f, "\n\n---\n\n**NEXT REQUESTED ACTIONS**\n{}", bullets(next_actions))?;
    }
    let Some(parent) = live_parent else { return Ok(()) };
    write!(
        f,
        "\n\n---\n\n**CONTINUATION REMINDER**: This run was a child of one that is still \
         going.\nParent execution ID: {parent}\n\
         Continue it with: session({{ action: \"current_step\", executionId: \"{parent}\" }})"
    )
}

/// It goes before the directive, so that an agent which has lost its context still has the task.
fn write_refusal(f: &mut Formatter<'_>, refused: &RefusedAnswer) -> fmt::Result {
    let RefusedAnswer { expected, input, errors } = refused;
    let expected =
        if expected.is_empty() { "An empty answer: {}".into() } else { bullets(expected) };
    write!(
        f,
        "❌ VALIDATION ERROR: your answer was refused, and nothing of it was stored.\n\n\
         EXPECTED INPUT FORMAT:\n{expected}\n\n\
         YOUR INPUT:\n{input}\n\n\
         ERRORS:\n{}\n\n\
         ACTION REQUIRED:\n\
         Correct the answer, and send it with the new Step attempt ID above. The task is unchanged:\n\n",
        bullets(errors),
    )
}

fn write_trailer(f: &mut Formatter<'_>, trailer: &Trailer) -> fmt::Result {
    f.write_str(trailer.nudge.as_deref().unwrap_or_default())?;
    if let Some((children, count)) = &trailer.children {
        write!(f, "\n\n**Active Child Workflows** ({count}):")?;
        children.iter().try_for_each(|child| write!(f, "\n  - {child}"))?;
    }
    trailer.branches.iter().try_for_each(|branches| write_branches(f, branches))?;
    write_stage(f, &trailer.outline, trailer.stage.as_deref())?;
    trailer.reminder.iter().try_for_each(|reminder| write!(f, "\n\n{reminder}"))?;
    if !trailer.teleports.is_empty() {
        f.write_str("\n\n**Available Teleport Jumps**")?;
    }
    trailer.teleports.iter().try_for_each(|(id, hint)| write!(f, "\n  - **{id}**: {hint}"))
}

fn write_stage(f: &mut Formatter<'_>, outline: &[String], stage: Option<&Stage>) -> fmt::Result {
    if !outline.is_empty() {
        write!(f, "\n\nOutline: {}", outline.join(" > "))?;
    }
    let Some(Stage { number, of, label, items }) = stage else { return Ok(()) };
    let gap = if outline.is_empty() { "\n\n" } else { "\n" };
    write!(f, "{gap}Stage {number} of {of}: {label}")?;
    // Not "done", since an item that is behind the run may have been skipped.
    let mut in_hand = items.iter().filter(|items| items.done < items.of);
    in_hand.try_for_each(|StageItems { done, of }| write!(f, ", item {} of {of}", done + 1))
}

fn write_branches(f: &mut Formatter<'_>, branches: &LiveBranches) -> fmt::Result {
    let LiveBranches { ended, own, for_people, parked } = branches;
    write!(f, "\n\n**Branches**: {ended} have ended.")?;
    parked
        .iter()
        .try_for_each(|why| write!(f, " They are parked with the run. {why} Tell the person."))?;
    f.write_str(match own.is_empty() {
        true => " None needs you now.",
        false => {
            " Before you wait, see to these. Hand each to a sub-agent, or do them in turn. Its task is \
             in session({ action: \"current_step\", executionId }), and it takes steps like any run."
        }
    })?;
    own.iter().try_for_each(|(name, run)| write!(f, "\n  - {name}: {run}"))?;
    if !for_people.is_empty() {
        f.write_str(
            "\nThese wait for a person. The `current_step` of each says for what. Tell them.",
        )?;
    }
    for_people.iter().try_for_each(|(name, run)| write!(f, "\n  - {name}: {run}"))
}

fn bullets(lines: &[String]) -> String {
    format!("- {}", lines.join("\n- "))
}

impl Display for Shown {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Step(presentation) => presentation.fmt(f),
            Self::StartRefused(StartRefusal { wording: Wording::V1, reason }) => write!(
                f,
                "START_PRECONDITION_CHANGED: {reason}\n\n\
                 No run was started, and this start attempt is used up. Once that is resolved, \
                 prepare anew with start({{ action: \"prepare\", ... }})."
            ),
            Self::StartRefused(StartRefusal {
                wording: Wording::Verbatim { opening, .. }, ..
            }) => f.write_str(opening),
            Self::Processing(run, attempt) => write!(
                f,
                "Process ID: {run}\nStep attempt ID: {attempt}\n\nATTEMPT_PROCESSING: {STILL_PROCESSING}"
            ),
            Self::OutcomeUnknown(run) => write!(
                f,
                "Process ID: {run}\n\nATTEMPT_OUTCOME_UNKNOWN: {}\n\n\
                 Do not retry. Call session({{ action: \"diagnose\", executionId: \"{run}\" }}), and \
                 ask the person whether to `recover` the run or `cancel-execution`.",
                Problem::outcome_unknown(*run),
            ),
        }
    }
}

impl Sight {
    pub fn text(&self, run: ExecutionId) -> String {
        match self {
            Self::Moved(shown) => shown.to_string(),
            Self::Stopped { reason } => {
                format!("Process ID: {run}\n\nThe run was stopped: {reason}")
            }
            Self::Waiting { attempt, step, remark, .. } => {
                let ids = || format!("Process ID: {run}\nStep attempt ID: {attempt}");
                format!(
                    "{}\n\nSTILL WAITING: The run has not moved. Call `wait` again, or tell the \
                     person what it waits for.{}",
                    step.as_ref().map_or_else(ids, Shown::to_string),
                    remark.as_ref().map(|it| format!("\nLast check: {it}")).unwrap_or_default(),
                )
            }
        }
    }
}

impl Display for Prepared {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { execution_id: run, start_attempt_id: attempt, expires_at } = self;
        write!(
            f,
            "Process ID: {run}\nStart attempt ID: {attempt}\nExpires at: {expires_at}\n\n\
             Execute exactly: start({{ action: \"execute\", startAttemptId: \"{attempt}\" }})"
        )
    }
}
