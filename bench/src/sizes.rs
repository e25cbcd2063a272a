//! How much an agent has to read. These figures are the same on every machine.

use anyhow::Result;
use clew_load::Sizes;

use crate::{
    report::{Report, Target::AtMost, progress},
    server::{Layout, Server},
};

pub(crate) async fn measure(report: &mut Report) -> Result<()> {
    progress("What an agent reads");
    let server = Server::start(Layout::OneProcess)?;
    let Sizes { connecting, instructions, tool_list, step, directive, writing } =
        server.tenant().await?.sizes().await?;
    let bytes = |size: usize| [size as f64];
    report.note("Connecting, bytes", &bytes(connecting));
    report.judge("- the instructions", &bytes(instructions), AtMost(2_048.0));
    report.judge("- tools/list", &bytes(tool_list), AtMost(13_800.0));
    report.judge("A step of the loop, bytes", &bytes(step), AtMost(1_000.0));
    report.note("- its directive, which is the workflow's own", &bytes(directive));
    report
        .note("- all else: ids, criteria, schema, reminder and JSON-RPC", &bytes(step - directive));
    report.judge("A run of write-workflow with its help, bytes", &bytes(writing), AtMost(25_000.0));
    Ok(())
}
