//! The files of a materialize node: storing them with the step, and handing them over inline.

use clew_library::LinkToken;
use clew_protocol::{
    AttemptId, Code, GetFiles, Problem, Recovery, Result, RunAccess, stored, to_store,
};
use clew_runtime::offload_if_large;
use clew_store::{BundleKey, NewBundle};
use clew_workflow::Bundle;

use crate::Engine;

const MAX_INLINE_BYTES: usize = 256 * 1024;

fn bytes(bundle: &Bundle) -> usize {
    bundle.files.iter().map(|file| file.content.len()).sum()
}

pub(crate) fn new_bundle(bundle: &Bundle, attempt: AttemptId) -> Result<NewBundle> {
    let token = LinkToken::parse(&bundle.url);
    let token = token.ok_or_else(|| Problem::internal("a bundle's URL has no token"))?;
    Ok(NewBundle { attempt, secret_hash: token.hash(), files: to_store(bundle)? })
}

impl Engine {
    pub async fn files(&self, access: RunAccess, _: GetFiles) -> Result<String> {
        self.summary(access).await?;
        let json =
            self.store.tenant(access.tenant()).await?.bundle(BundleKey::Run(access.run)).await?;
        let json = json.ok_or_else(|| {
            let message = "This run has no files to hand over. They are there for 5 minutes, while \
                           it waits on the step that lists them.";
            Problem::new(Code::NotFound, message)
                .recover_by(Recovery::FollowCurrentStep(access.run))
        })?;
        offload_if_large(json.len(), move || inline(&stored(&json)?)).await?
    }
}

fn inline(bundle: &Bundle) -> Result<String> {
    if bytes(bundle) > MAX_INLINE_BYTES {
        let message = "The files are larger than the limit of 256 KiB for this action. Fetch them \
                       with the command in the step.";
        return Err(Problem::new(Code::LimitExceeded, message));
    }
    let mut text = format!("Write these files in {}:\n{}", bundle.base_path, bundle.inventory());
    for file in &bundle.files {
        text.extend(["\n===== FILE: ", &file.path, " =====\n", &file.content]);
    }
    Ok(text)
}
