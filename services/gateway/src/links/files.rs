//! The files of a materialize node, as a tar archive.

use std::{io, sync::Arc};

use axum::{
    extract::{Path, State},
    http::header::{CONTENT_DISPOSITION, CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use clew_library::Bundle;
use clew_protocol::{Problem, Timestamp};
use clew_runtime::offload;
use tar::{Builder, EntryType, Header};

use super::token::{PRIVATE, token_in};
use crate::{Gateway, rest::ApiError};

pub(super) async fn download(
    State(gateway): State<Arc<Gateway>>,
    Path(token): Path<String>,
) -> Result<Response, ApiError> {
    let token = token_in(&token)?;
    let bundle = gateway.library.bundle(&token).await?;
    let packing = offload(move || pack(&bundle));
    let archive =
        gateway.room.enter(token.tenant())?.run(packing).await?.map_err(Problem::internal)?;
    let headers = [(CONTENT_TYPE, "application/x-tar"), (CONTENT_DISPOSITION, "attachment")];
    Ok((PRIVATE, headers, archive).into_response())
}

/// Plain files only: no links, and nothing executable.
fn pack(bundle: &Bundle) -> io::Result<Vec<u8>> {
    let mut archive = Builder::new(Vec::new());
    for file in &bundle.files {
        let mut header = Header::new_gnu();
        header.set_entry_type(EntryType::Regular);
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(Timestamp::now().epoch_millis().unsigned_abs() / 1_000);
        header.set_size(file.content.len() as u64);
        archive.append_data(&mut header, &file.path, file.content.as_bytes())?;
    }
    archive.into_inner()
}
