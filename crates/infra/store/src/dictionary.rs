//! Compressing receipts against what they have in common with those of other runs.
//!
//! A compressed receipt is the byte `FF`, the digest of its dictionary, and a Zstandard frame that was
//! made with the dictionary's text. Its row's provenance is such a frame alone. A dictionary is
//! stored as a plain frame, and its digest is the first 20 bytes of that frame's SHA-256. So the seal
//! over a receipt covers its dictionary too.

use std::{cell::RefCell, io};

use sha2::{Digest as _, Sha256};
use uuid::Uuid;
use zstd::zstd_safe::{
    CCtx, CDict, DCtx, ErrorCode, SafeResult, compress_bound, get_error_name,
    get_frame_content_size,
};

/// No text or JSON begins with it.
const MARK: u8 = 0xFF;
const LEVEL: i32 = 1;
/// At `LEVEL`, the index of a long text forgets its start, and kilobytes of it are stored again.
const INDEXED_LEVEL: i32 = 2;
/// A shorter text is quickly indexed, and far smaller than its index.
const INDEXED_FROM_BYTES: usize = 24 * 1024;
/// Far above what a step can show.
const MAX_UNPACKED_BYTES: usize = 64 << 20;

type Digest = [u8; 20];

thread_local! {
    // Making one asks the processor what it can do, which in a virtual machine takes longer than
    // compressing a receipt.
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::default();
}

pub struct Dictionary {
    digest: Digest,
    text: Text,
}

enum Text {
    Short(Box<[u8]>),
    /// Indexing it for each use would take longer than compressing does.
    Indexed(CDict<'static>),
}

impl Dictionary {
    /// Also returns its stored form, which must go with the first write that uses it.
    pub fn new(mut text: Vec<u8>) -> io::Result<(Self, Vec<u8>)> {
        // No two are the same, so no commit waits for another that is storing the same one.
        text.extend(Uuid::new_v4().as_simple().to_string().bytes());
        let frame = compress(&text, |it, frame| it.compress(frame, &text, LEVEL))?;
        let text = match text.len() {
            ..INDEXED_FROM_BYTES => Text::Short(text.into()),
            _ => CDict::try_create(&text, INDEXED_LEVEL)
                .map(Text::Indexed)
                .ok_or(io::ErrorKind::OutOfMemory)?,
        };
        Ok((Self { digest: digest_of(&frame), text }, frame))
    }

    pub fn bytes(&self) -> usize {
        match &self.text {
            Text::Short(text) => text.len(),
            Text::Indexed(text) => text.sizeof(),
        }
    }

    pub fn pack_receipt(&self, json: &[u8]) -> io::Result<Vec<u8>> {
        Ok([&[MARK][..], &self.digest, &self.pack_provenance(json)?].concat())
    }

    pub fn pack_provenance(&self, json: &[u8]) -> io::Result<Vec<u8>> {
        compress(json, |it, frame| match &self.text {
            Text::Short(text) => it.compress_using_dict(frame, json, text, LEVEL),
            Text::Indexed(text) => it.compress_using_cdict(frame, json, text),
        })
    }
}

/// A history row's receipt and provenance as they are stored, compressed or not.
#[derive(Clone, Debug, Default)]
pub struct Packed {
    pub receipt: Vec<u8>,
    pub provenance: Option<Vec<u8>>,
    /// The stored form of the one that the receipt names.
    pub dictionary: Option<Vec<u8>>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Unpacked {
    pub receipt: Vec<u8>,
    pub provenance: Option<Vec<u8>>,
}

impl Packed {
    /// About how much there is to unpack and read.
    pub fn bytes(&self) -> usize {
        let Some((_, frame)) = split(&self.receipt) else { return self.receipt.len() };
        let frames = [Some(frame), self.dictionary.as_deref()].into_iter().flatten();
        frames.filter_map(unpacked_bytes).sum()
    }

    pub(crate) fn lacks_dictionary(&self) -> bool {
        split(&self.receipt).is_some() && self.dictionary.is_none()
    }

    pub fn unpack(self) -> io::Result<Unpacked> {
        let Self { receipt, provenance, dictionary } = self;
        let Some((digest, frame)) = split(&receipt) else {
            return Ok(Unpacked { receipt, provenance });
        };
        let dictionary =
            dictionary.filter(|frame| digest_of(frame) == *digest).ok_or_else(|| {
                io::Error::other("the dictionary of a receipt has been changed or removed")
            })?;
        let text = decompress(&dictionary, &[])?;
        let provenance = provenance.map(|frame| decompress(&frame, &text)).transpose()?;
        Ok(Unpacked { receipt: decompress(frame, &text)?, provenance })
    }
}

fn split(receipt: &[u8]) -> Option<(&Digest, &[u8])> {
    receipt.strip_prefix(&[MARK])?.split_first_chunk()
}

fn digest_of(frame: &[u8]) -> Digest {
    Sha256::digest(frame).first_chunk().copied().unwrap_or_default()
}

fn unpacked_bytes(frame: &[u8]) -> Option<usize> {
    let bytes = get_frame_content_size(frame).ok()??;
    bytes.try_into().ok().filter(|bytes| *bytes <= MAX_UNPACKED_BYTES)
}

fn compress(
    text: &[u8],
    write: impl FnOnce(&mut CCtx<'static>, &mut Vec<u8>) -> SafeResult,
) -> io::Result<Vec<u8>> {
    let mut frame = Vec::with_capacity(compress_bound(text.len()));
    COMPRESSOR.with_borrow_mut(|it| write(it, &mut frame)).map_err(failure)?;
    Ok(frame)
}

fn decompress(frame: &[u8], dictionary: &[u8]) -> io::Result<Vec<u8>> {
    let mut text = Vec::with_capacity(unpacked_bytes(frame).unwrap_or(0));
    DECOMPRESSOR
        .with_borrow_mut(|it| it.decompress_using_dict(&mut text, frame, dictionary))
        .map_err(failure)?;
    Ok(text)
}

fn failure(code: ErrorCode) -> io::Error {
    io::Error::other(get_error_name(code))
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    fn packed(shared: &[u8], receipt: &[u8], provenance: Option<&[u8]>) -> Packed {
        let (dictionary, frame) = Dictionary::new(shared.into()).unwrap();
        Packed {
            receipt: dictionary.pack_receipt(receipt).unwrap(),
            provenance: provenance.map(|json| dictionary.pack_provenance(json).unwrap()),
            dictionary: Some(frame),
        }
    }

    #[test]
    fn a_receipt_is_not_read_with_another_dictionary_or_with_none() {
        let row = packed(b"Pay the first", b"Pay the first", None);
        for dictionary in [packed(b"Pay the other", b"", None).dictionary, None] {
            let error = Packed { dictionary, ..row.clone() }.unpack().unwrap_err();
            assert!(error.to_string().contains("changed or removed"), "{error}");
        }
    }

    #[test]
    fn what_is_not_compressed_is_read_as_it_is() {
        let (receipt, provenance) = (b"Process ID".to_vec(), Some(b"{}".to_vec()));
        let row =
            Packed { receipt: receipt.clone(), provenance: provenance.clone(), dictionary: None };
        assert_eq!(row.unpack().unwrap(), Unpacked { receipt, provenance });
    }

    #[test]
    fn the_start_of_a_long_text_of_few_words_is_not_stored_again() {
        let word = |at: u32| {
            ["refund ", "login ", "search ", "export ", "billing ", "theme "]
                [usize::from(Sha256::digest(at.to_le_bytes())[0]) % 6]
        };
        let item = |at: u32| {
            format!("### item-{at}\n") + &String::from_iter((0..60).map(|it| word(60 * at + it)))
        };
        let pack = String::from_iter((0..110).map(item));
        let manifest = String::from_iter(
            (0..500_u32).map(|at| format!("{:?}", &Sha256::digest(at.to_be_bytes())[..14])),
        );
        let row = packed(
            (pack.clone() + &manifest).as_bytes(),
            format!("Do this. {pack}").as_bytes(),
            None,
        );
        assert!(row.receipt.len() < 600, "{} bytes", row.receipt.len());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(23), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn a_receipt_reads_as_it_was_written_and_stores_only_what_is_its_own(
            shared in vec(any::<u8>(), 0..2 * INDEXED_FROM_BYTES),
            own in vec(any::<u8>(), 0..100),
            at in any::<prop::sample::Index>(),
            provenance in prop::option::of(vec(any::<u8>(), 0..100)),
        ) {
            let (before, after) = shared.split_at(at.index(shared.len() + 1));
            let receipt = [before, &own, after].concat();
            let row = packed(&shared, &receipt, provenance.as_deref());
            prop_assert!(row.receipt.len() < own.len() + 200, "{} bytes", row.receipt.len());
            prop_assert!(row.bytes() >= receipt.len());
            prop_assert_eq!(row.unpack().unwrap(), Unpacked { receipt, provenance });
        }
    }
}
