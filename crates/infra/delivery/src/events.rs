//! Sending a run's event to a webhook. It says only which run and where, never what was said.

use std::time::Duration;

use clew_store::{EventJob, JobLease};
use hyper::StatusCode;
use serde_json::json;
use tokio::time::Instant;

use crate::{
    Courier, SendError,
    outbound::TIME_LIMIT,
    signed::{Endpoint, Event},
};

#[derive(Debug)]
pub struct Undelivered {
    pub error: SendError,
    /// The receiver wants no further try.
    pub is_final: bool,
    pub retry_after: Option<Duration>,
}

impl From<SendError> for Undelivered {
    fn from(error: SendError) -> Self {
        Self { error, is_final: false, retry_after: None }
    }
}

impl Courier {
    /// One try. There is nothing to do if the webhook has been deleted.
    pub async fn announce(&self, lease: JobLease, job: &EventJob) -> Result<(), Undelivered> {
        let Some(sealed) = &job.endpoint else { return Ok(()) };
        let endpoint = Endpoint::from_stored(&self.keyring.open(lease.tenant, sealed)?)?;
        let mut data = json!({
            "executionId": job.run,
            "sequence": job.sequence,
            "tenantId": lease.tenant,
            "workflowId": job.workflow,
            "nodeId": job.node_id,
        });
        if let Some((status, data)) = job.ended().zip(data.as_object_mut()) {
            data.extend([
                ("status".into(), json!(status)),
                ("endNodeId".into(), json!(job.end_node_id)),
            ]);
        }
        let event = Event { id: lease.id.uuid(), kind: job.event, at: job.at, data };
        let (post, deadline) = (endpoint.sign(event)?, Instant::now() + TIME_LIMIT);
        let answer = self.outbound.post(&endpoint.url, post, deadline).await?;
        answer.verdict("The webhook").map_err(|error| Undelivered {
            error,
            is_final: answer.status == StatusCode::GONE,
            retry_after: answer.retry_after,
        })
    }
}
