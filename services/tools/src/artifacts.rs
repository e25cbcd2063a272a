//! The `artifacts` tool.

use clew_identity::Principal;
use clew_library::{ArtifactAccess, UploadArtifact, artifact_not_found, routes};
use clew_protocol::{ArtifactId, ExecutionId, Page, Result};
use serde::Deserialize;
use serde_json::json;

use crate::{Arguments, Tools, show::show};

#[derive(Debug)]
pub(crate) enum ArtifactsCall {
    Upload(UploadArtifact),
    Update { id: ArtifactId, content: String, name: Option<String> },
    Delete(ArtifactId),
    List(Page),
    Stats,
    Token { minutes: Option<u32> },
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Upload,
    Update,
    Delete,
    List,
    Stats,
    Token,
}

pub(crate) fn parse(arguments: &mut Arguments) -> Result<ArtifactsCall> {
    let id = |arguments: &mut Arguments| {
        arguments.required::<String>("uuid")?.parse().map_err(|_| artifact_not_found())
    };
    Ok(match arguments.required("action")? {
        Action::Upload => ArtifactsCall::Upload(UploadArtifact {
            name: arguments.required("name")?,
            content: arguments.required("content")?,
            run: arguments.name("executionId")?.as_deref().map(ExecutionId::read).transpose()?,
        }),
        Action::Update => ArtifactsCall::Update {
            id: id(arguments)?,
            content: arguments.required("content")?,
            name: arguments.name("name")?,
        },
        Action::Delete => ArtifactsCall::Delete(id(arguments)?),
        Action::List => ArtifactsCall::List(arguments.page_of(50)?),
        Action::Stats => ArtifactsCall::Stats,
        Action::Token => ArtifactsCall::Token { minutes: arguments.optional("ttlMinutes")? },
    })
}

impl Tools {
    async fn artifact_access<A: clew_identity::Action>(
        &self,
        caller: &Principal,
    ) -> Result<ArtifactAccess<A>> {
        match caller.claimed_run() {
            Some(claim) => self.runs.standing(claim).await.map(ArtifactAccess::of_run),
            None => caller.permit().map(ArtifactAccess::own),
        }
    }

    pub(crate) async fn run_artifacts_tool(
        &self,
        caller: &Principal,
        call: ArtifactsCall,
    ) -> Result<String> {
        let (library, url) = (&self.library, &self.public_url.to_string());
        match call {
            ArtifactsCall::Upload(upload) => {
                show(
                    library
                        .upload_artifact(self.artifact_access(caller).await?, upload, url)
                        .await?,
                )
                .await
            }
            ArtifactsCall::Update { id, content, name } => {
                library
                    .update_artifact(
                        self.artifact_access(caller).await?,
                        id,
                        &content,
                        name.as_deref(),
                    )
                    .await?;
                show(json!({"uuid": id, "updated": true})).await
            }
            ArtifactsCall::Delete(id) => {
                library.delete_artifact(self.artifact_access(caller).await?, id).await?;
                show(json!({"uuid": id, "deleted": true})).await
            }
            ArtifactsCall::List(page) => {
                show(library.artifacts(self.artifact_access(caller).await?, page, url).await?).await
            }
            ArtifactsCall::Stats => show(library.artifact_stats(&caller.permit()?).await?).await,
            ArtifactsCall::Token { minutes } => {
                let issued = library.artifact_upload_ticket(&caller.permit()?, minutes).await?;
                let answer = json!({
                    "token": issued.token.expose(),
                    "expiresAt": issued.expires_at,
                    "uploadUrl": issued.token.url(url, routes::ARTIFACT_UPLOAD),
                });
                show(answer).await
            }
        }
    }
}
