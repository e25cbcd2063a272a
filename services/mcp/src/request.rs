//! From a request's body to JSON-RPC messages with typed tool calls.

use clew_edge::json;
use clew_json::keeping_null;
use clew_protocol::{Audience, excerpt};
use clew_runtime::{Bulk, MAX_JSON_VALUES};
use clew_tools::{ParsedCall, Tool};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value, value::RawValue};

use crate::{
    capabilities::Capabilities,
    reply::{Id, Reply, RpcError},
};

const MAX_BATCH: usize = 100;
const MAX_PROMPT_ARGUMENT_BYTES: usize = 64 * 1024;

pub(crate) enum Incoming {
    One(Message),
    Batch(Vec<Message>),
}

pub(crate) enum Message {
    Request {
        id: Id,
        request: Box<RpcRequest>,
    },
    /// A notification, or a response to a request that we never make.
    NeedsNoReply,
    Malformed(Reply),
}

pub(crate) struct RpcRequest {
    pub(crate) method: String,
    /// The tool, prompt, resource or task that it is about.
    pub(crate) name: Option<String>,
    /// `None` if no tool has that name.
    pub(crate) call: Option<ParsedCall>,
    pub(crate) prompt_arguments: Map<String, Value>,
    pub(crate) cursor: Option<String>,
    /// What this request itself declares.
    pub(crate) capabilities: Capabilities,
    /// What `initialize` asks for.
    pub(crate) offered_version: Option<String>,
    /// What the client says that it is, if that is a known agent.
    pub(crate) agent: Option<&'static str>,
    pub(crate) meta: Meta,
}

#[derive(Default, Deserialize)]
pub(crate) struct Meta {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    pub(crate) version: Option<String>,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    pub(crate) capabilities: Option<Box<RawValue>>,
    #[serde(rename = "progressToken")]
    pub(crate) progress_token: Option<Id>,
    #[serde(rename = "io.modelcontextprotocol/clientInfo")]
    client_info: Option<Box<RawValue>>,
    /// Raw, since one that cannot be read is no reason to refuse the request.
    traceparent: Option<Box<RawValue>>,
}

impl Meta {
    /// The span that the client made this request in.
    pub(crate) fn caller(&self) -> Option<&str> {
        serde_json::from_str(self.traceparent.as_ref()?.get()).ok()
    }
}

#[derive(Deserialize)]
struct ClientInfo {
    name: String,
}

/// Every field is raw, which is skipped without recursion. So a message that is wrong in any one
/// of them, or nested without end, still yields its id.
#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    jsonrpc: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "keeping_null")]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<&'a RawValue>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    result: Option<IgnoredAny>,
    error: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Params<'a> {
    name: Option<String>,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
    uri: Option<String>,
    task_id: Option<String>,
    cursor: Option<String>,
    protocol_version: Option<String>,
    #[serde(borrow)]
    capabilities: Option<&'a RawValue>,
    #[serde(borrow)]
    client_info: Option<&'a RawValue>,
    #[serde(rename = "_meta")]
    meta: Option<Meta>,
}

pub(crate) fn parse(body: &str) -> Result<Incoming, RpcError> {
    if !body.trim_start().starts_with('[') {
        return message(body).map(Incoming::One);
    }
    // Its messages are all held at once, so they share the limit of one.
    if Bulk::of([body]).values > MAX_JSON_VALUES {
        return Err(RpcError::invalid_request(format!(
            "A batch holds at most {MAX_JSON_VALUES} JSON values. Send its messages one by one."
        )));
    }
    let items: Vec<&RawValue> = serde_json::from_str(body).map_err(|error| unreadable(&error))?;
    if !(1..=MAX_BATCH).contains(&items.len()) {
        return Err(RpcError::invalid_request(format!("A batch holds 1 to {MAX_BATCH} messages.")));
    }
    let malformed = |error| Message::Malformed(Reply::unaddressed(error));
    Ok(Incoming::Batch(
        items.iter().map(|item| message(item.get()).unwrap_or_else(malformed)).collect(),
    ))
}

fn message(text: &str) -> Result<Message, RpcError> {
    // serde would also fill a struct from an array.
    if text.starts_with('[') {
        return Err(RpcError::invalid_request("A message is a JSON object, not nested arrays."));
    }
    let envelope: Envelope<'_> = serde_json::from_str(text).map_err(|error| unreadable(&error))?;
    let id = match envelope.id {
        Some(id) if is_string_or_integer(id) => Some(id.to_owned()),
        Some(_) => return Err(RpcError::invalid_request("`id` must be a string or an integer.")),
        None => None,
    };
    let malformed = |id, error| Ok(Message::Malformed(Reply { id, result: Err(error) }));
    if envelope.jsonrpc.is_none_or(|version| version.get() != r#""2.0""#) {
        return malformed(id, RpcError::invalid_request(r#"`jsonrpc` must be "2.0"."#));
    }
    let method = envelope.method.and_then(|method| serde_json::from_str(method.get()).ok());
    match (method, id) {
        (Some(method), Some(id)) => match request(method, envelope.params) {
            Ok(request) => Ok(Message::Request { id, request: Box::new(request) }),
            Err(error) => malformed(Some(id), error),
        },
        (Some(_), None) => Ok(Message::NeedsNoReply),
        (None, _) if envelope.result.is_some() || envelope.error.is_some() => {
            Ok(Message::NeedsNoReply)
        }
        (None, id) => malformed(id, RpcError::invalid_request("`method` must be a string.")),
    }
}

fn request(method: String, params: Option<&RawValue>) -> Result<RpcRequest, RpcError> {
    let params: Params<'_> = match params.map(RawValue::get) {
        None => Params::default(),
        Some(text) if text.starts_with('{') => serde_json::from_str(text).map_err(|error| {
            RpcError::malformed_params(format!(
                "`params` is not valid: {}.",
                excerpt(&error.to_string(), 200)
            ))
        })?,
        Some(_) => return Err(RpcError::malformed_params("`params` must be an object.")),
    };
    let tool = params.name.as_deref().filter(|_| method == "tools/call").and_then(Tool::named);
    let name = match method.as_str() {
        "tools/call" | "prompts/get" => params.name,
        "resources/read" => params.uri,
        "tasks/get" | "tasks/update" | "tasks/cancel" => params.task_id,
        _ => None,
    };
    let prompt_arguments = params.arguments.filter(|_| method == "prompts/get");
    let mut meta = params.meta.unwrap_or_default();
    meta.progress_token.take_if(|token| !is_string_or_integer(token));
    let capabilities = params.capabilities.or(meta.capabilities.as_deref());
    // It only chooses wording, so one that cannot be read is no reason to refuse the request.
    let client = params.client_info.or(meta.client_info.as_deref());
    let client = client.and_then(|info| serde_json::from_str::<ClientInfo>(info.get()).ok());
    Ok(RpcRequest {
        agent: client.and_then(|client| Audience::agent_of(&client.name)),
        method,
        name,
        prompt_arguments: prompt_arguments
            .map(read_prompt_arguments)
            .transpose()?
            .unwrap_or_default(),
        cursor: params.cursor,
        capabilities: capabilities.map(Capabilities::read).unwrap_or_default(),
        call: tool.map(|tool| ParsedCall::parse(tool, params.arguments.map(RawValue::get))),
        offered_version: params.protocol_version,
        meta,
    })
}

fn read_prompt_arguments(arguments: &RawValue) -> Result<Map<String, Value>, RpcError> {
    if arguments.get().len() > MAX_PROMPT_ARGUMENT_BYTES {
        let message = "A prompt's arguments are at most 64 KiB. Give the rest to the agent.";
        return Err(RpcError::bad_params(message.into()));
    }
    let arguments = json::parse(arguments.get(), json::MAX_DEPTH);
    let arguments = arguments.and_then(|arguments| json::typed("arguments", arguments));
    arguments.map_err(|problem| RpcError::bad_params(problem.message))
}

fn is_string_or_integer(id: &RawValue) -> bool {
    id.get().starts_with('"') || id.get().bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')
}

fn unreadable(error: &serde_json::Error) -> RpcError {
    let reason = error.to_string();
    let reason = excerpt(&reason, 200);
    match error.is_data() {
        true => RpcError::invalid_request(format!("This is not a JSON-RPC message: {reason}.")),
        false => RpcError::parse(format!("The request is not valid JSON: {reason}.")),
    }
}
