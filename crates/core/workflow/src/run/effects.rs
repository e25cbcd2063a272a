//! The nodes that reach a person: notifications and locks. The host does the sending.

use std::sync::{Arc, LazyLock};

use serde_json::{Map, Value, json};

use super::{
    Abort, Delivery, Message, Next, Recipient, Refusal, Task, Verdict,
    machine::{Flow, Machine, NodeError, Stop},
    overview::{Picture, Plan},
    state::Status,
};
use crate::{
    definition::{Channel, ERROR, Format, Notification, PlanList, Text},
    limits::Limit,
    schema::ShownSchema,
    template::Escape,
};

static PIN_SCHEMA: LazyLock<Arc<ShownSchema>> = LazyLock::new(|| {
    let pin = json!({"type": "string", "description": "The 6 digits that the person gave you"});
    let value = json!({"type": "object", "properties": {"pin": pin}});
    Arc::new(ShownSchema { text: value.to_string().into(), value })
});

impl Machine {
    pub(super) fn notify(&mut self, notification: &Notification) -> Result<Flow, Stop> {
        let (message, text) = self.compose(notification)?;
        let deliveries = self.lookups.deliveries(message)?;
        let delivered = deliveries.iter().filter(|delivery| delivery.result.is_ok()).count();
        let status = match (deliveries.len(), delivered) {
            (0, _) => "no_configured_channels",
            (_, 0) => "all_failed",
            (all, some) if some < all => "partial",
            _ => "delivered",
        };
        self.notifications.push(super::Notification { text, status: status.to_owned() });
        self.write_result(match notification.channel {
            Channel::Telegram { .. } => self.telegram_result(deliveries.first()),
            Channel::User { .. } => json!({
                "userNotificationStatus": status,
                "configuredChannels": deliveries.len(),
                "deliveredChannels": delivered,
                "channels": deliveries.iter().map(describe).collect::<Vec<_>>(),
            }),
        })?;

        let failures = deliveries.iter().filter_map(|delivery| {
            Some(format!("{}: {}", delivery.channel, delivery.result.as_ref().err()?.message))
        });
        let failures = failures.collect::<Vec<_>>().join(" ");
        if !failures.is_empty() {
            let message = format!("The notification was not delivered. {failures}");
            // Without a route of its own for a failure, a notification never stops the run.
            if delivered == 0 && self.state.node().connections.contains_key(ERROR) {
                return Err(Stop::Failed(NodeError { message, details: Map::new() }));
            }
            self.log(super::FailureKind::Degradation, message);
        }
        self.follow_main_output()
    }

    /// The message, and the part of it that the author wrote, as the next step quotes it.
    fn compose(&mut self, notification: &Notification) -> Result<(Message, String), Stop> {
        let Notification { message, format, silent, plan_list, channel, .. } = notification;
        let (recipient, markdown, attachment) = match channel {
            Channel::User { attachment } => {
                (Recipient::AllChannels, Escape::Markdown, attachment.clone())
            }
            Channel::Telegram { chat_id, timeout, reply_markup } => {
                let chat_id = chat_id.as_ref().map(|id| self.renderer().render(id)).transpose()?;
                let (timeout, reply_markup) = (*timeout, reply_markup.clone());
                let recipient = Recipient::Telegram { chat_id, timeout, reply_markup };
                (recipient, Escape::TelegramMarkdown, None)
            }
        };
        let escape = match format {
            Format::Plain => Escape::Nothing,
            Format::Markdown => markdown,
            Format::Html => Escape::Html,
        };
        let written = self.renderer().escaping(escape).render(message)?;
        let text = match self.plan(*plan_list)? {
            Some(plan) => format!("{written}\n\n{}", escape.apply(&plan)),
            None => written.clone(),
        };
        let (attachment, picture) = match notification.has_progress_image {
            true => (None, self.progress_image()?),
            false => (attachment, None),
        };
        let (format, silent) = (*format, *silent);
        let quoted = match self.state.outside.is_empty() {
            true => written,
            false => {
                let outside = self.state.outside.clone();
                self.renderer().escaping(escape).marking(&outside).render(message)?
            }
        };
        Ok((Message { text, format, silent, attachment, picture, recipient }, quoted))
    }

    /// The list of the node's own block, else the first that the run has.
    fn plan(&mut self, detail: PlanList) -> Result<Option<String>, Limit> {
        let frame = self.state.frame();
        let outline = frame.program.workflow.outline.as_ref().filter(|_| detail != PlanList::None);
        let blocks = outline.iter().flat_map(|outline| &outline.blocks);
        let own_first = blocks.clone().filter(|block| frame.node.is_in(block)).chain(blocks);
        let scope = frame.scope(&self.environment);
        let plan =
            own_first.filter_map(|block| block.list.as_ref()).find_map(|l| Plan::read(l, &scope));
        let text = plan.map(|plan| plan.describe(detail));
        self.budget.render(text.as_ref().map_or(0, String::len))?;
        Ok(text)
    }

    fn progress_image(&mut self) -> Result<Option<Picture>, Limit> {
        let frame = self.state.frame();
        let (scope, has_passed) =
            (frame.scope(&self.environment), |node: &_| frame.has_passed(node));
        Ok(Picture::of(frame.overview(scope, Some(&frame.node), has_passed, &mut self.budget)?))
    }

    fn telegram_result(&self, delivery: Option<&Delivery>) -> Value {
        let result = delivery.map(|delivery| &delivery.result);
        let now = self.environment.now_ms;
        match result {
            Some(Err(error)) => json!({
                "telegramNotificationSent": false,
                "notificationTimestamp": now,
                "telegramNotificationFailed": true,
                "errorType": error.kind,
                "errorMessage": error.message,
            }),
            _ => {
                json!({"telegramNotificationSent": result.is_some(), "notificationTimestamp": now})
            }
        }
    }

    /// Each visit makes a lock of its own. The PIN is the host's, and never enters the run.
    pub(super) fn lock(&mut self, reason: &Text) -> Result<Flow, Stop> {
        let reason = self.renderer().render(reason)?;
        if self.state.status != Status::Locked {
            self.lookups.lock(&reason)?.map_err(Stop::failed)?;
            self.state.status = Status::Locked;
        }
        Ok(Flow::Pause(Next::Task(Task {
            directive: format!(
                "This run is locked: {reason}\n\nThe person was sent a 6-digit PIN. Tell them why \
                 the run is locked, and ask for it. Do not guess: wrong PINs are counted."
            ),
            completion_condition: "The person gave you the PIN, or has opened the lock.".to_owned(),
            input_schema: Some(Arc::clone(&PIN_SCHEMA)),
        })))
    }

    /// No answer opens a lock. Only the host can, having checked it.
    pub(super) fn stay_locked(&mut self, why: String) -> Flow {
        let expected = vec!["pin (string): the 6 digits that the person gave you".to_owned()];
        self.verdict = Verdict::Refused(Refusal { errors: vec![why], expected });
        Flow::Stay
    }

    pub(super) fn pass_lock(&mut self, key: Result<String, String>) -> Result<Flow, Stop> {
        if self.state.status != Status::Locked {
            return Err(Stop::Abort(Abort::MissingReply));
        }
        let lock_id = match key {
            Ok(lock_id) => lock_id,
            Err(why) => return Ok(self.stay_locked(why)),
        };
        self.state.status = Status::Waiting;
        self.write_result(json!({"lockResolution": "unlocked", "lockId": lock_id}))?;
        self.follow_main_output()
    }
}

fn describe(delivery: &Delivery) -> Value {
    match &delivery.result {
        Ok(()) => json!({"channel": delivery.channel, "status": "delivered"}),
        Err(error) => {
            json!({"channel": delivery.channel, "status": "failed", "errorType": error.kind})
        }
    }
}
