//! Stored receipts, as text that a test can search.

use clew_store::{Packed, Unpacked};
use sqlx::{Row, postgres::PgRow};

use super::Server;

/// What a query of `history` must select for [`unpacked`].
pub const PACKED: &str = "receipt, provenance, (
    select frame from dictionaries d
    where (d.tenant_id, d.digest) = (history.tenant_id, dictionary_of(receipt))
) as dictionary";

pub fn unpacked(row: &PgRow) -> Option<Unpacked> {
    let receipt = row.get::<Option<_>, _>("receipt")?;
    let (provenance, dictionary) = (row.get("provenance"), row.get("dictionary"));
    Some(Packed { receipt, provenance, dictionary }.unpack().unwrap())
}

pub fn has_text(bytes: &[u8], text: &str) -> bool {
    String::from_utf8_lossy(bytes).contains(text)
}

impl Server {
    pub async fn receipts(&self) -> Vec<Unpacked> {
        let query = sqlx::query(sqlx::AssertSqlSafe(format!("select {PACKED} from history")));
        let rows = query.fetch_all(&mut self.database("postgres").await).await.unwrap();
        rows.iter().filter_map(unpacked).collect()
    }

    pub async fn dictionaries(&self) -> Vec<Vec<u8>> {
        let query = sqlx::query_scalar("select frame from dictionaries");
        let frames: Vec<Vec<u8>> =
            query.fetch_all(&mut self.database("postgres").await).await.unwrap();
        frames.iter().map(|frame| zstd::decode_all(&frame[..]).unwrap()).collect()
    }
}
