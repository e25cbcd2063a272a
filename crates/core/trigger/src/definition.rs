//! A trigger, ready to judge events.

use clew_protocol::{Placement, Policy, Provider, Senders};
use clew_workflow::{EventCondition, EventTemplate};
use serde_json::Value;

use crate::Schedule;

#[derive(Debug)]
pub struct Definition {
    pub origin: Origin,
    pub action: Action,
    pub max_per_minute: u32,
    pub(crate) when: Option<EventCondition>,
    pub(crate) senders: Senders,
}

#[derive(Debug)]
pub enum Origin {
    Schedule(Box<Schedule>),
    Webhook(Provider),
}

#[derive(Debug)]
pub enum Action {
    Start(Box<Start>),
    Signal(Box<Signal>),
}

#[derive(Debug)]
pub struct Start {
    pub workflow: String,
    pub placement: Placement,
    pub(crate) task: Option<EventTemplate>,
    pub(crate) variables: Vec<(String, Pattern)>,
    /// `None` lets any number of its runs live at once.
    pub(crate) concurrency: Option<(Option<EventTemplate>, Policy)>,
}

#[derive(Debug)]
pub struct Signal {
    pub(crate) name: String,
    pub(crate) key: EventTemplate,
    pub(crate) payload: Pattern,
}

/// JSON whose texts are templates.
#[derive(Debug)]
pub(crate) enum Pattern {
    Text(EventTemplate),
    Array(Vec<Pattern>),
    Object(Vec<(String, Pattern)>),
    Fixed(Value),
}

impl Definition {
    pub fn schedule(&self) -> Option<&Schedule> {
        match &self.origin {
            Origin::Schedule(schedule) => Some(schedule),
            Origin::Webhook(_) => None,
        }
    }

    pub fn provider(&self) -> Option<Provider> {
        match self.origin {
            Origin::Schedule(_) => None,
            Origin::Webhook(provider) => Some(provider),
        }
    }

    pub fn describe(&self) -> String {
        match &self.origin {
            Origin::Schedule(schedule) => schedule.describe(),
            Origin::Webhook(provider) => format!("Events from {}", provider.title()),
        }
    }
}
