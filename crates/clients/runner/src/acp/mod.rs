//! An agent that speaks the Agent Client Protocol. A claim is one session.

mod meter;
mod policy;
mod session;

use std::{
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use agent_client_protocol::{
    Agent, Client, Lines, on_receive_notification, on_receive_request,
    schema::ProtocolVersion,
    v1::{
        ConnectionTo,
        schema::{
            HttpHeader, Implementation, InitializeRequest, McpServer, McpServerHttp,
            NewSessionRequest, NewSessionResponse, PromptRequest, RequestPermissionRequest,
            RequestPermissionResponse, SessionConfigKind, SessionConfigOptionCategory, SessionId,
            SessionNotification, StopReason,
        },
    },
};
use anyhow::{Context, Result, anyhow, ensure};
use futures_util::{TryStreamExt, sink};
use tokio::time::timeout;
use tokio_util::codec::{FramedRead, LinesCodec};

pub use self::policy::Policy;
use self::session::Session;
use crate::{
    guard::Order,
    outbox::lock,
    progress::Go,
    shift::{MCP_NAME, Next, Shift},
    tree::{Stdout, Tree},
};

const LONGEST_MESSAGE: usize = 32 * 1024 * 1024;
/// A program that does not speak the protocol may wait for ever, and the lease would be kept.
const OPENING_LIMIT: Duration = Duration::from_secs(120);

const OPENING: &str = "You are working on a run of a Clew workflow. Nobody is watching, so do not ask \
    questions. Do the step below, and answer it with the `step` tool of the MCP server `clew`. Its \
    reply is your next step. Go on until a reply tells you to stop.";
const GO_ON: &str = "The run is not finished. This step still needs its answer.";

pub(crate) async fn converse(
    shift: &Shift<'_>,
    words: &[String],
    policy: &Policy,
    text: &str,
) -> Result<()> {
    let mut tree = Tree::start(shift, words, &[], Stdout::Protocol)?;
    let stdout = tree.stdout.take().context("no output")?;
    let incoming = FramedRead::new(stdout, LinesCodec::new_with_max_length(LONGEST_MESSAGE));
    let outgoing = sink::unfold(tree.input.clone(), async |input, line: String| {
        // If the agent has gone, the end of its output says so, and `lead` can name the cause.
        let _ = input.send(Order::Input(line + "\n"));
        io::Result::Ok(input)
    });

    let session = Session::new(Arc::clone(&shift.outbox), policy.clone(), shift.workspace());
    let session = Arc::new(Mutex::new(session));
    let (hearing, deciding) = (Arc::clone(&session), Arc::clone(&session));
    Client
        .v1()
        .on_receive_notification(
            async move |notification: SessionNotification, _| {
                lock(&hearing).hear(notification.update);
                Ok(())
            },
            on_receive_notification!(),
        )
        .on_receive_request(
            async move |request: RequestPermissionRequest, responder, _| {
                responder.respond(RequestPermissionResponse::new(lock(&deciding).decide(request)))
            },
            on_receive_request!(),
        )
        .connect_with(Lines::new(outgoing, incoming.map_err(io::Error::other)), async |agent| {
            Ok(lead(shift, &agent, &session, text).await)
        })
        .await
        .map_err(|error| anyhow!("the agent broke off: {error}"))?
}

/// Prompts the agent, and again whenever it stops while the claim has a step.
async fn lead(
    shift: &Shift<'_>,
    agent: &ConnectionTo<Agent>,
    session: &Mutex<Session>,
    text: &str,
) -> Result<()> {
    let opened = timeout(OPENING_LIMIT, open(shift, agent, session)).await;
    let (id, takes_mcp) = opened.unwrap_or_else(|late| Err(late.into())).context(
        "the agent opened no session; check that its command speaks ACP, and that it is signed in",
    )?;
    let mut lacks_mcp = !takes_mcp;
    if lacks_mcp {
        shift
            .outbox
            .say("The agent takes no MCP server over HTTP. It is told to use `clew run answer`.");
    }
    let (mut preface, mut text) = (OPENING, text.to_owned());
    loop {
        // Our words come first, so that a step's text is never taken for a slash command.
        let advice = if lacks_mcp { without_mcp(shift) } else { String::new() };
        let prompt = format!("{preface}{advice}\n\n{text}");
        let turn = agent.send_request(PromptRequest::new(id.clone(), vec![prompt.into()]));
        let turn = turn.block_task().await.map_err(|error| anyhow!("the agent failed: {error}"))?;
        lock(session).end_turn(&turn);
        let Next::Step { text: next, last_go } = shift.next().await? else { return Ok(()) };
        ensure!(turn.stop_reason != StopReason::Refusal, "the agent refused the step");
        lock(session).has_called_clew |= last_go != Go::Unanswered;
        if !lacks_mcp && !lock(session).has_called_clew {
            lacks_mcp = true;
            shift.outbox.say(
                "The agent has called none of Clew's tools, so it may have dropped the MCP server that \
                 it was handed. Check that its settings trust the workspace and allow the server, or \
                 give it $CLEW_MCP_CONFIG. It is told to use `clew run answer`.",
            );
        }
        (preface, text) = (GO_ON, next);
    }
}

/// It names the attempt, since the agent's environment has only the session's first.
fn without_mcp(shift: &Shift<'_>) -> String {
    format!(
        " If you have no `step` tool, run the command `clew run answer --attempt {} 'JSON'`, with the \
         step's input as the JSON, and then end your turn.",
        lock(&shift.progress).attempt()
    )
}

/// Returns the session, and whether the agent took the MCP server.
async fn open(
    shift: &Shift<'_>,
    agent: &ConnectionTo<Agent>,
    session: &Mutex<Session>,
) -> Result<(SessionId, bool)> {
    let us = Implementation::new("clew-runner", env!("CARGO_PKG_VERSION"));
    let hello = InitializeRequest::new(ProtocolVersion::V1).client_info(us);
    let hello = agent.send_request(hello).block_task().await?;
    let takes_mcp = hello.agent_capabilities.mcp_capabilities.http;

    let authorization = HttpHeader::new("Authorization", format!("Bearer {}", shift.token));
    let clew = McpServerHttp::new(MCP_NAME, shift.runner.mcp_url()).headers(vec![authorization]);
    let servers = Vec::from_iter(takes_mcp.then_some(McpServer::Http(clew)));
    let request = NewSessionRequest::new(shift.workspace()).mcp_servers(servers);
    let opened = agent.send_request(request).block_task().await?;

    let name = model_of(&opened).or(hello.agent_info.map(|it| it.name));
    lock(session).meter.name_model(name.as_deref().unwrap_or("unknown"));
    Ok((opened.session_id, takes_mcp))
}

fn model_of(session: &NewSessionResponse) -> Option<String> {
    session.config_options.iter().flatten().find_map(|option| {
        match (&option.category, &option.kind) {
            (Some(SessionConfigOptionCategory::Model), SessionConfigKind::Select(choice)) => {
                Some(choice.current_value.to_string())
            }
            _ => None,
        }
    })
}
