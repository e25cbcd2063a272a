//! What a process remembers: a map that drops its least recently used entries.

use std::{
    borrow::Borrow,
    hash::{Hash, RandomState},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use hashlink::LinkedHashMap;

#[derive(Clone, Copy, Debug)]
pub enum Expiry {
    Never,
    AfterWrite(Duration),
    AfterUse(Duration),
}

/// Its clones share their entries. (`moka` would do, but each use of it takes seconds to compile.)
#[derive(Clone, Debug)]
pub struct Cache<K, V>(Arc<Mutex<Entries<K, V>>>);

#[derive(Debug)]
struct Entries<K, V> {
    /// The least recently used first. Each has its weight, and the time from which it expires.
    by_use: LinkedHashMap<K, (V, usize, Instant), RandomState>,
    /// How much more weight there is room for.
    room: usize,
    capacity: usize,
    expiry: Expiry,
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    /// `capacity` bounds the sum of the weights.
    pub fn new(capacity: usize, expiry: Expiry) -> Self {
        let entries =
            Entries { by_use: LinkedHashMap::default(), room: capacity, capacity, expiry };
        Self(Arc::new(Mutex::new(entries)))
    }

    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.lock().get(key)
    }

    /// Callers that race get the same value. A new one weighs 1.
    pub fn get_or_insert(&self, key: K, make: impl FnOnce() -> V) -> V {
        let mut entries = self.lock();
        entries.get(&key).unwrap_or_else(|| {
            let value = make();
            entries.insert(key, value.clone(), 1);
            value
        })
    }

    pub fn insert(&self, key: K, value: V) {
        self.insert_weighing(key, value, 1);
    }

    pub fn insert_weighing(&self, key: K, value: V, weight: usize) {
        self.lock().insert(key, value, weight);
    }

    pub fn remove<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.lock().remove(key)
    }

    pub fn remove_if(&self, is_unwanted: impl Fn(&K) -> bool) {
        let Entries { by_use, room, .. } = &mut *self.lock();
        *room +=
            by_use.iter().filter(|(key, _)| is_unwanted(key)).map(|(_, it)| it.1).sum::<usize>();
        by_use.retain(|key, _| !is_unwanted(key));
    }

    fn lock(&self) -> MutexGuard<'_, Entries<K, V>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<K: Hash + Eq, V: Clone> Entries<K, V> {
    fn get<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let now = Instant::now();
        let (value, _, since) = self.by_use.to_back(key)?;
        if self.expiry.has_passed(now - *since) {
            self.remove(key);
            return None;
        }
        if let Expiry::AfterUse(_) = self.expiry {
            *since = now;
        }
        Some(value.clone())
    }

    fn insert(&mut self, key: K, value: V, weight: usize) {
        self.remove(&key);
        if weight > self.capacity {
            return;
        }
        let now = Instant::now();
        while let Some((_, &(_, freed, since))) = self.by_use.front()
            && (self.room < weight || self.expiry.has_passed(now - since))
        {
            self.by_use.pop_front();
            self.room += freed;
        }
        self.by_use.insert(key, (value, weight, now));
        self.room -= weight;
    }

    fn remove<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let (value, weight, since) = self.by_use.remove(key)?;
        self.room += weight;
        (!self.expiry.has_passed(since.elapsed())).then_some(value)
    }
}

impl Expiry {
    fn has_passed(self, age: Duration) -> bool {
        matches!(self, Self::AfterWrite(limit) | Self::AfterUse(limit) if age >= limit)
    }
}
