//! A turn's outside effects, which are notifications and the PINs of locks, and what else the engine
//! learns while it plays the turn.

use std::sync::Arc;

use clew_delivery::{Attachment, Channels, Format, Purpose, SendError, TelegramMessage};
use clew_privacy::Redactor;
use clew_protocol::{Code, Problem, Result, RunAccess, stored};
use clew_runtime::offload;
use clew_store::{NoteRead, PinLockChange};
use clew_workflow::{Delivery, DeliveryError, Message, Picture, Recipient};

use crate::{Engine, lease::Lease};

/// A loop around a notification node must not flood a person.
const MAX_EFFECTS: usize = 20;

pub(crate) struct Effects<'a> {
    pub(crate) access: RunAccess,
    /// Without one, nothing is sent and every effect is taken to succeed.
    pub(crate) lease: Option<&'a Lease>,
    /// What the call brought. The history does not have it yet.
    input: Option<Arc<[u8]>>,
    channels: Option<Arc<Channels>>,
    count: usize,
    /// What became of the notifications that were really sent, in order.
    sent: Vec<Vec<Delivery>>,
    /// How many notification nodes that have a channel this play of the turn has passed.
    notified: usize,
    /// The lock whose PIN has been sent.
    pub(crate) new_lock: Option<PinLockChange>,
    pub(crate) note_reads: Vec<NoteRead>,
    /// Whether the turn has been found to belong off the async threads.
    pub(crate) is_heavy: bool,
}

impl<'a> Effects<'a> {
    pub(crate) fn pretended(access: RunAccess, is_heavy: bool) -> Self {
        Self {
            access,
            lease: None,
            input: None,
            channels: None,
            count: 0,
            sent: Vec::new(),
            notified: 0,
            new_lock: None,
            note_reads: Vec::new(),
            is_heavy,
        }
    }

    /// It is heavy from the start, since what has really been sent must not be begun again.
    pub(crate) fn real(
        access: RunAccess,
        input: Option<&[u8]>,
        lease: &'a Lease,
        channels: Arc<Channels>,
    ) -> Self {
        let input = input.map(Arc::from);
        Self {
            lease: Some(lease),
            input,
            channels: Some(channels),
            ..Self::pretended(access, true)
        }
    }

    /// Gets ready to play the turn from its beginning. What an earlier play has sent is not sent
    /// again: the turn is told what became of it then.
    pub(crate) fn rewind(&mut self) {
        (self.count, self.notified) = (0, 0);
        self.note_reads.clear();
    }

    /// The person's channels, if the turn had anything to send through them.
    pub(crate) fn into_needed_channels(self) -> Option<Arc<Channels>> {
        self.channels.filter(|_| self.count > 0)
    }

    pub(crate) async fn notify(
        &mut self,
        engine: &Engine,
        message: Message,
    ) -> Result<Vec<Delivery>> {
        let channels = self.channels(engine).await?;
        let has_channel = match message.recipient {
            Recipient::AllChannels => !channels.is_empty(),
            Recipient::Telegram { .. } => channels.has_telegram(),
        };
        if !has_channel {
            return Ok(Vec::new());
        }
        let redact = |mut message: Message, redactor: &Redactor| {
            message.text = redactor.markup(&message.text);
            let drawn = message.picture.iter_mut().flat_map(Picture::texts_mut);
            drawn.for_each(|text| redactor.in_place(text));
            message
        };
        let message = Box::pin(self.without_known_secrets(engine, message, redact)).await?;
        if !self.may_act().await? {
            return Ok(vec![delivery("rehearsal", Ok(()))]);
        }

        let deliveries = match self.sent.get(self.notified) {
            Some(earlier) => earlier.clone(),
            None => {
                let deliveries = self.send(engine, &channels, message).await;
                self.sent.push(deliveries.clone());
                deliveries
            }
        };
        self.notified += 1;
        Ok(deliveries)
    }

    async fn send(&self, engine: &Engine, channels: &Channels, message: Message) -> Vec<Delivery> {
        let Message { text, format, silent, attachment, picture, recipient } = message;
        let attachment = picture.map(|picture| picture.draw().into()).or(attachment);
        let format = match format {
            clew_workflow::Format::Plain => Format::Plain,
            clew_workflow::Format::Markdown => Format::Markdown,
            clew_workflow::Format::Html => Format::Html,
        };
        let attachment = attachment.map(|file| Attachment {
            is_image: file.is_image,
            base64: file.base64.clone(),
            filename: file.filename.clone(),
            mime_type: file.mime_type.clone(),
        });
        match recipient {
            Recipient::AllChannels => {
                let (purpose, run) = (Purpose::Notification, Some(self.access.run));
                let message =
                    clew_delivery::Message { purpose, run, text, format, silent, attachment };
                let sent = engine.courier.notify(channels, &message).await;
                sent.into_iter().map(|sent| delivery(sent.channel, sent.result)).collect()
            }
            Recipient::Telegram { chat_id, timeout, reply_markup } => {
                let message = TelegramMessage {
                    text,
                    format,
                    chat_id,
                    silent,
                    timeout,
                    reply_markup,
                    attachment,
                };
                let sent = engine.courier.telegram(channels, &message).await;
                sent.into_iter().map(|result| delivery("telegram", result)).collect()
            }
        }
    }

    /// The inner error says why there is no lock.
    pub(crate) async fn lock(
        &mut self,
        engine: &Engine,
        reason: String,
    ) -> Result<Result<(), String>> {
        let channels = self.channels(engine).await?;
        let redact = |reason: String, redactor: &Redactor| redactor.markup(&reason);
        let reason = Box::pin(self.without_known_secrets(engine, reason, redact)).await?;
        // With no channel nothing can be sent, so even a pretended turn may ask why not.
        if !channels.is_empty() && !self.may_act().await? {
            return Ok(Ok(()));
        }
        // A turn ends at its lock, so this one is from an earlier play.
        if self.new_lock.is_some() {
            return Ok(Ok(()));
        }
        let lock = engine.send_pin(&channels, self.access.run, reason).await?;
        Ok(lock.map(|lock| self.new_lock = Some(lock)))
    }

    /// A template can print a password with nothing beside it that a pattern would know it by.
    async fn without_known_secrets<T: Send + 'static>(
        &self,
        engine: &Engine,
        outbound: T,
        redact: fn(T, &Redactor) -> T,
    ) -> Result<T> {
        if self.lease.is_none() {
            return Ok(outbound);
        }
        let input = self.input.clone();
        let input = offload(move || input.as_deref().map(stored).transpose()).await??;
        let (tenant, sent) = (self.access.tenant(), (&[self.access.run][..], i64::MAX));
        let redactor = engine.privacy.redactor_for(tenant, sent, input.unwrap_or_default()).await?;
        offload(move || redact(outbound, &redactor)).await
    }

    async fn channels(&mut self, engine: &Engine) -> Result<Arc<Channels>> {
        let channels = match self.channels.take() {
            Some(channels) => channels,
            None => {
                Arc::new(engine.courier.channels(self.access.tenant(), self.access.owner).await?)
            }
        };
        Ok(Arc::clone(self.channels.insert(channels)))
    }

    /// Counts an effect, and says whether it is really to happen.
    async fn may_act(&mut self) -> Result<bool> {
        self.count += 1;
        if self.count > MAX_EFFECTS {
            let message = format!(
                "The step sends more than the limit of {MAX_EFFECTS} notifications. Check the \
                 workflow for a loop around a notification node. Nothing was sent or changed."
            );
            return Err(Problem::new(Code::LimitExceeded, message));
        }
        match self.lease {
            Some(lease) => lease.confirm().await.map(|()| true),
            None => Ok(false),
        }
    }
}

fn delivery(channel: &str, result: Result<(), SendError>) -> Delivery {
    let result =
        result.map_err(|error| DeliveryError { kind: error.kind.into(), message: error.message });
    Delivery { channel: channel.into(), result }
}
