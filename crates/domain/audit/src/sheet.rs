//! Records as CSV that is safe to open in a spreadsheet.

use std::borrow::Cow;

use clew_protocol::{Problem, Result};

use crate::Record;

pub(crate) const HEADER: &str = "id,at,kind,outcome,actor,userId,userHandle,credentialId,address,\
                                 subjectId,detail,payloadDigest\r\n";

pub(crate) fn rows(records: &[Record]) -> Result<Vec<u8>> {
    let mut sheet = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(vec![]);
    for record in records {
        let cells = [
            record.id.clone(),
            record.at.to_string(),
            record.kind.clone(),
            record.outcome.clone(),
            record.actor.into(),
            or_blank(record.user_id),
            or_blank(record.user_handle.as_ref()),
            or_blank(record.credential_id),
            or_blank(record.address.as_ref()),
            or_blank(record.subject_id),
            // Many locales split a line at each semicolon, in quotes or not. The JSON stays the same.
            or_blank(record.detail.as_ref()).replace(';', "\\u003b"),
            or_blank(record.payload_digest),
        ];
        let cells = cells.each_ref().map(|cell| inert(cell));
        sheet.write_record(cells.iter().map(|cell| cell.as_bytes())).map_err(Problem::internal)?;
    }
    sheet.into_inner().map_err(Problem::internal)
}

fn or_blank(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe leads.
fn inert(cell: &str) -> Cow<'_, str> {
    if cell.starts_with(['=', '+', '-', '@', '\t', '\r']) {
        format!("'{cell}").into()
    } else {
        cell.into()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::record::tests::step;

    #[test]
    fn no_cell_is_a_formula_whichever_way_the_line_is_split() {
        let node = "a,=1+1;=2+2\t=3+3\r\n=4\",=5";
        let record = Record { user_handle: Some("=6".into()), ..Record::new(step(node), None) };
        let file = [HEADER.as_bytes(), &rows(&[record]).unwrap()].concat();
        let cells = |delimiter| -> Vec<String> {
            let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).from_reader(&*file);
            let rows: Vec<_> = reader.records().map(Result::unwrap).collect();
            rows.iter().flatten().map(String::from).collect()
        };
        for delimiter in *b",;\t" {
            assert!(!cells(delimiter).iter().any(|cell| cell.starts_with('=')));
        }
        assert_eq!(serde_json::from_str::<Value>(&cells(b',')[10]).unwrap()["nodeId"], node);
    }
}
