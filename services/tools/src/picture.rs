//! `session`'s action `progress-image-token`.

use clew_identity::Principal;
use clew_library::{Issued, routes};
use clew_protocol::{DrawProgress, ExecutionId, Result};
use serde_json::json;

use crate::{Tools, show::show};

impl Tools {
    pub(crate) async fn picture(&self, caller: &Principal, run: ExecutionId) -> Result<String> {
        let svg = self.runs.ask(caller, run, DrawProgress).await?;
        let Issued { token, expires_at } =
            self.library.picture_ticket(&caller.permit()?, run, svg).await?;
        show(json!({
            "executionId": run,
            "downloadUrl": token.url(&self.public_url, routes::PICTURE),
            "mimeType": "image/svg+xml",
            "expiresAt": expires_at,
        }))
        .await
    }
}
