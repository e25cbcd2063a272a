//! One agent: it starts a run, answers its steps, and starts another.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use crate::{Client, Script, client::field};

const COMPLETED: &str = "Workflow completed successfully";

/// An agent of Clew, or of a peer that Clew is compared with.
pub trait Agent: Send + 'static {
    /// How many steps of its run it has answered. `None` between runs.
    fn answered(&self) -> Option<usize>;

    fn start(&mut self) -> impl Future<Output = Result<()>> + Send;

    /// Answers one step and checks the reply. Returns the reply's size.
    fn step(&mut self) -> impl Future<Output = Result<usize>> + Send;

    /// Starts a run, unless it has one.
    fn get_ready(&mut self) -> impl Future<Output = Result<()>> + Send {
        async { if self.answered().is_none() { self.start().await } else { Ok(()) } }
    }

    /// Takes steps that are not measured, over as many runs as they need.
    fn advance(&mut self, steps: usize) -> impl Future<Output = Result<()>> + Send {
        async move {
            for _ in 0..steps {
                self.get_ready().await?;
                self.step().await?;
            }
            Ok(())
        }
    }
}

/// Follows a script over MCP.
pub struct Player {
    client: Client,
    script: Arc<Script>,
    run: Option<Run>,
}

struct Run {
    id: String,
    attempt: String,
    answered: usize,
}

impl Player {
    pub(crate) fn new(client: Client, script: Arc<Script>) -> Self {
        Self { client, script, run: None }
    }

    /// Checks what the run has shown, and notes where it stands.
    fn follow(&mut self, id: String, answered: usize, shown: &str) -> Result<()> {
        let cue = self.script.cues.get(answered);
        let expected = cue.map_or(COMPLETED, |cue| &cue.expected);
        let is_right = field(shown, "Process ID: ")? == id && shown.contains(expected);
        ensure!(is_right, "run {id} should have said \"{expected}\", but said:\n{shown}");
        self.run = match cue {
            Some(_) => {
                Some(Run { id, attempt: field(shown, "Step attempt ID: ")?.into(), answered })
            }
            None => None,
        };
        Ok(())
    }
}

impl Agent for Player {
    fn answered(&self) -> Option<usize> {
        self.run.as_ref().map(|run| run.answered)
    }

    async fn start(&mut self) -> Result<()> {
        let shown = self.client.start(&self.script.workflow_id).await?;
        self.follow(field(&shown, "Process ID: ")?.into(), 0, &shown)
    }

    async fn step(&mut self) -> Result<usize> {
        let Run { id, attempt, answered } = self.run.as_ref().context("there is no run")?;
        let input = &self.script.cues.get(*answered).context("the script has ended")?.input;
        let step = format!(r#"{{"processId":"{id}","attemptId":"{attempt}","input":{input}}}"#);
        let shown = self.client.call("step", &step).await?;
        self.follow(id.clone(), answered + 1, &shown)?;
        Ok(self.client.received_bytes)
    }
}
