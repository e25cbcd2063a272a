//! What a trigger makes of an event.

use clew_json::{Json, Node, js};
use clew_protocol::{Placement, Policy, Provider, excerpt};
use clew_workflow::{EventError, EventReader, EventTemplate};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    Action, Definition, Event,
    definition::{Pattern, Signal, Start},
};

/// What its templates and its condition may read.
pub(crate) const NAMES: [&str; 2] = ["event", "eventType"];
/// A start takes 1 MiB, in which the event's texts stand twice.
const MAX_ORDER_BYTES: usize = 1000 * 1024;
const VALUES_QUOTED: usize = 3;

#[derive(Debug)]
pub enum Verdict {
    Filtered(String),
    Failed(String),
    Ordered(Box<Order>),
}

/// It is stored until it has been carried out, so nothing in it is ever renamed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    /// A trigger's firings with the same key are carried out in turn. An empty one is the trigger's
    /// own, which no signal can name.
    pub key: Option<String>,
    /// As [`clew_workflow::Outside`] has them. A schedule has none.
    pub texts: Option<Vec<Vec<String>>>,
    pub deed: Deed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Deed {
    Start {
        task: Option<String>,
        variables: Map<String, Value>,
        placement: Placement,
        policy: Policy,
    },
    Signal {
        name: String,
        payload: Value,
    },
}

impl Definition {
    pub fn judge(&self, event: &Event) -> Verdict {
        if let Some(reason) = no_news(event).or_else(|| event.sender().objection(&self.senders)) {
            return Verdict::Filtered(reason);
        }
        let kind = event.kind.as_deref().map_or(Node::Null, Node::String);
        let values = Json::object(NAMES.into_iter().zip([event.payload.node(), kind]));
        self.order(&mut EventReader::new(&values)).unwrap_or_else(Verdict::Failed)
    }

    fn order(&self, reader: &mut EventReader<'_>) -> Result<Verdict, String> {
        if let Some(when) = &self.when
            && let (false, read) = reader.test(when).map_err(within("when"))?
        {
            return Ok(Verdict::Filtered(unmet(&read)));
        }
        let (key, deed) = match &self.action {
            Action::Start(start) => start.deed(reader)?,
            Action::Signal(signal) => signal.deed(reader)?,
        };
        let order = Order { key, texts: self.provider().map(|_| reader.take_texts()), deed };
        if serde_json::to_vec(&order).map_or(0, |json| json.len()) > MAX_ORDER_BYTES {
            let message =
                "What it takes from the event is past the limit of 500 KiB. Take less of it.";
            return Err(message.into());
        }
        Ok(Verdict::Ordered(Box::new(order)))
    }
}

/// Why it is only the provider's own talk, if it is.
fn no_news(event: &Event) -> Option<String> {
    let provider = event.provider?;
    if provider == Provider::Slack && event.kind.as_deref() == Some("app_rate_limited") {
        return Some("Slack says that it drops events, since the app gets too many.".into());
    }
    event
        .handshake()
        .map(|_| format!("{} has tried the URL, and its secret is right.", provider.title()))
}

fn unmet(read: &Json) -> String {
    let quote = |(path, value): (&str, Node<'_>)| match value.is_scalar() {
        true => format!("{path} is {}", excerpt(&js::stringify(value), 80)),
        false => format!("{path} is {}", js::kind(value)),
    };
    match Vec::from_iter(read.node().fields().take(VALUES_QUOTED).map(quote)).as_slice() {
        [] => "`when` does not hold: the event has none of the values that it tests.".into(),
        quoted => format!("`when` does not hold: {}.", quoted.join(", ")),
    }
}

fn within(field: &str) -> impl Fn(EventError) -> String {
    move |error| format!("`{field}`: {error}")
}

fn key(field: &str, key: &EventTemplate, reader: &mut EventReader<'_>) -> Result<String, String> {
    let key = reader.text(key).map_err(within(field))?.trim().to_owned();
    // No step prints it.
    reader.take_texts();
    Some(key)
        .filter(|key| !key.is_empty())
        .ok_or_else(|| format!("`{field}` is blank for this event."))
}

impl Start {
    /// The name of each variable, with its value if that is the same for every event.
    pub fn variables(&self) -> impl Iterator<Item = (&str, Option<Value>)> {
        let fixed =
            |pattern: &Pattern| pattern.fill(&mut EventReader::new(&Json::empty_object())).ok();
        self.variables
            .iter()
            .map(move |(name, it)| (&**name, Some(it).filter(|it| it.is_fixed()).and_then(fixed)))
    }

    fn deed(&self, reader: &mut EventReader<'_>) -> Result<(Option<String>, Deed), String> {
        let (key, policy) = match &self.concurrency {
            Some((Some(text), policy)) => (Some(key("concurrency.key", text, reader)?), *policy),
            Some((None, policy)) => (Some(String::new()), *policy),
            None => (None, Policy::default()),
        };
        let task = self.task.as_ref().map(|task| reader.text(task));
        let task = task.transpose().map_err(within("task"))?;
        let mut variables = Map::new();
        for (name, pattern) in &self.variables {
            let value = pattern.fill(reader).map_err(within(&format!("variables.{name}")))?;
            // Providers send null for an empty description. The parameter then keeps its default.
            variables.extend((!value.is_null()).then(|| (name.clone(), value)));
        }
        Ok((key, Deed::Start { task, variables, placement: self.placement, policy }))
    }
}

impl Signal {
    fn deed(&self, reader: &mut EventReader<'_>) -> Result<(Option<String>, Deed), String> {
        let key = key("signal.key", &self.key, reader)?;
        let payload = self.payload.fill(reader).map_err(within("signal.payload"))?;
        Ok((Some(key), Deed::Signal { name: self.name.clone(), payload }))
    }
}

impl Pattern {
    fn is_fixed(&self) -> bool {
        match self {
            Self::Text(template) => template.is_fixed(),
            Self::Array(items) => items.iter().all(Self::is_fixed),
            Self::Object(fields) => fields.iter().all(|(_, field)| field.is_fixed()),
            Self::Fixed(value) => !value.is_null(),
        }
    }

    fn fill(&self, reader: &mut EventReader<'_>) -> Result<Value, EventError> {
        match self {
            Self::Text(template) => reader.value(template),
            Self::Array(items) => items.iter().map(|item| item.fill(reader)).collect(),
            Self::Object(fields) => {
                fields.iter().map(|(name, it)| Ok((name.clone(), it.fill(reader)?))).collect()
            }
            Self::Fixed(value) => Ok(value.clone()),
        }
    }
}
