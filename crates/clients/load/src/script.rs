//! What an agent expects to be shown in a run, and what it answers.

use serde_json::json;

pub const LOOP: &str = include_str!("../../../../bench/loop.json");
pub const LOOP_STEPS: usize = 20;
const SUMMARY_CHARS: usize = 200;

pub struct Script {
    pub workflow_id: String,
    /// After the last, the run must have completed.
    pub cues: Vec<Cue>,
}

pub struct Cue {
    /// Part of what the step must say.
    pub expected: String,
    /// The answer, as JSON.
    pub input: String,
}

impl Cue {
    /// The cues of [`LOOP`], when its `total` is `steps`.
    pub fn of_loop(steps: usize) -> Vec<Self> {
        let summary: String =
            "Made the change and ran its tests. ".chars().cycle().take(SUMMARY_CHARS).collect();
        let input = json!({"summary": summary, "score": 90, "passed": true}).to_string();
        let cue = |item| Self {
            expected: format!("Your next task: You are working through item {item} of {steps} "),
            input: input.clone(),
        };
        (0..steps).map(cue).collect()
    }
}
