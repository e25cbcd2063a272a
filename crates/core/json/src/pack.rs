//! Writing a value into its buffer, front to back.

use std::io::Write;

use crate::{
    Array, Node, Number, Object,
    layout::{self, LONG_HEADER_BYTES, STRIDE, write_count},
};

#[derive(Default)]
pub(crate) struct Packer {
    pub(crate) out: Vec<u8>,
    /// For the indexes of the arrays and objects that are open, the innermost last.
    offsets: Vec<usize>,
}

/// An array or an object that is being written.
pub(crate) struct Open {
    /// Where its first entry goes.
    start: usize,
    first_offset: usize,
    count: usize,
}

impl Packer {
    pub(crate) fn with_room(bytes: usize) -> Self {
        Self { out: Vec::with_capacity(bytes), offsets: Vec::new() }
    }

    pub(crate) fn node(&mut self, node: Node<'_>) {
        match node {
            Node::Null => self.out.push(layout::NULL),
            Node::Bool(flag) => self.out.push(if flag { layout::TRUE } else { layout::FALSE }),
            Node::Number(number) => {
                // Writing to memory cannot fail.
                let _ = match number {
                    Number::Unsigned(integer) => write!(self.out, "{integer}"),
                    Number::Negative(integer) => write!(self.out, "{integer}"),
                    Number::Float(float) => write!(self.out, "{float:e}"),
                };
                self.out.push(layout::END_OF_NUMBER);
            }
            Node::String(text) => {
                self.out.reserve(LONG_HEADER_BYTES + text.len());
                self.out.extend(layout::header(layout::STRING, text.len()));
                self.out.extend(text.as_bytes());
            }
            Node::Array(Array(packed)) | Node::Object(Object(packed)) => {
                self.out.extend(packed.as_bytes());
            }
        }
    }

    pub(crate) fn array<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        write: impl Fn(&mut Self, T),
    ) {
        let mut array = self.open();
        for item in items {
            let start = self.len();
            write(self, item);
            self.count_item(&mut array, start);
        }
        self.close_array(array);
    }

    pub(crate) fn object<T>(
        &mut self,
        fields: impl IntoIterator<Item = (impl AsRef<str>, T)>,
        write: impl Fn(&mut Self, T),
    ) {
        let mut object = self.open();
        for (key, value) in fields {
            self.key(&mut object, key.as_ref());
            write(self, value);
        }
        self.close_object(object);
    }

    pub(crate) fn len(&self) -> usize {
        self.out.len()
    }

    /// Leaves room for the longer header.
    pub(crate) fn open(&mut self) -> Open {
        self.out.extend([0; LONG_HEADER_BYTES]);
        Open { start: self.out.len(), first_offset: self.offsets.len(), count: 0 }
    }

    /// For an item that has been written from `start` on.
    pub(crate) fn count_item(&mut self, array: &mut Open, start: usize) {
        if array.count.is_multiple_of(STRIDE) {
            self.offsets.push(start - array.start);
        }
        array.count += 1;
    }

    pub(crate) fn key(&mut self, object: &mut Open, key: &str) {
        self.offsets.push(self.out.len() - object.start);
        object.count += 1;
        self.node(Node::String(key));
    }

    pub(crate) fn close_array(&mut self, array: Open) {
        self.close(array, [layout::ARRAY, layout::INDEXED_ARRAY]);
    }

    pub(crate) fn close_object(&mut self, mut object: Open) {
        let entries = self.out.get(object.start..).unwrap_or_default();
        let offsets = self.offsets.get_mut(object.first_offset..).unwrap_or_default();
        let key = |offset: &usize| key_at(entries, *offset);
        offsets.sort_unstable_by_key(|offset| (key(offset), *offset));
        let alike = || offsets.chunk_by(|a, b| key(a) == key(b));
        if alike().count() == object.count {
            return self.close(object, [layout::OBJECT, layout::INDEXED_OBJECT]);
        }

        // A key was repeated, so the object is written again with each one once.
        let mut kept: Vec<_> = alike().filter_map(|it| Some((*it.first()?, *it.last()?))).collect();
        kept.sort_unstable();
        let entries = self.out.split_off(object.start);
        self.offsets.truncate(object.first_offset);
        object.count = kept.len();
        for (_, last) in kept {
            let key = value_at(&entries, last);
            self.offsets.push(self.out.len() - object.start);
            self.out.extend(key);
            self.out.extend(value_at(&entries, last + key.len()));
        }
        self.close_object(object);
    }

    fn close(&mut self, open: Open, [plain, indexed]: [u8; 2]) {
        let Open { start, first_offset, count } = open;
        let index = self.offsets.drain(first_offset..);
        if count > STRIDE {
            self.out.extend(index.chain([count]).flat_map(write_count));
        }
        let tag = if count > STRIDE { indexed } else { plain };
        // The entries move only if the header is short, and then there are few bytes of them.
        self.out
            .splice(start - LONG_HEADER_BYTES..start, layout::header(tag, self.out.len() - start));
    }
}

fn value_at(entries: &[u8], offset: usize) -> &[u8] {
    let rest = entries.get(offset..).unwrap_or_default();
    layout::first_length(rest).and_then(|length| rest.get(..length)).unwrap_or_default()
}

fn key_at(entries: &[u8], offset: usize) -> &[u8] {
    let key = value_at(entries, offset);
    key.get(layout::header_length(key)..).unwrap_or_default()
}
