//! The `token` tool.

use clew_identity::Principal;
use clew_library::{Issued, Reference, routes};
use clew_protocol::Result;
use serde::Deserialize;

use crate::{Arguments, Tools, arguments::reference};

#[derive(Debug)]
pub(crate) enum TokenCall {
    Upload { minutes: Option<u32> },
    Download { workflow: Reference, minutes: Option<u32> },
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Upload,
    Download,
}

pub(crate) fn parse(arguments: &mut Arguments) -> Result<TokenCall> {
    let minutes = arguments.optional("ttlMinutes")?;
    Ok(match arguments.required("action")? {
        Action::Upload => TokenCall::Upload { minutes },
        Action::Download => TokenCall::Download { workflow: reference(arguments)?, minutes },
    })
}

impl Tools {
    pub(crate) async fn run_token_tool(
        &self,
        caller: &Principal,
        call: TokenCall,
    ) -> Result<String> {
        let library = &self.library;
        let (Issued { token, expires_at }, label, route, curl) = match call {
            TokenCall::Upload { minutes } => (
                library.workflow_upload_ticket(&caller.permit()?, minutes).await?,
                "Upload",
                routes::WORKFLOW_UPLOAD,
                "-F workflow=@FILE -F visibility=private",
            ),
            TokenCall::Download { workflow, minutes } => (
                library.workflow_download_ticket(&caller.permit()?, &workflow, minutes).await?,
                "Download",
                routes::WORKFLOW_DOWNLOAD,
                "-f -o FILE",
            ),
        };
        let url = token.url(&self.public_url, route);
        Ok(format!(
            "Token: {}\nExpires: {expires_at}\n{label} URL: {url}\n\n\
             The URL works once, with no other credential:\ncurl -sS {curl} {url}",
            token.expose(),
        ))
    }
}
