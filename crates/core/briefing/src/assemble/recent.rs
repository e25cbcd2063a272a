//! The values that were used last, for threads to share.

use std::{
    hash::Hash,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use hashlink::LruCache;

#[derive(Debug)]
pub(super) struct Recent<K: Eq + Hash, V>(Mutex<LruCache<K, Arc<V>>>);

impl<K: Eq + Hash, V> Recent<K, V> {
    pub(super) fn new(capacity: usize) -> Self {
        Self(Mutex::new(LruCache::new(capacity)))
    }

    pub(super) fn capacity(&self) -> usize {
        self.lock().capacity()
    }

    pub(super) fn get(&self, key: &K) -> Option<Arc<V>> {
        self.lock().get(key).cloned()
    }

    pub(super) fn insert(&self, key: K, value: Arc<V>) {
        self.lock().insert(key, value);
    }

    fn lock(&self) -> MutexGuard<'_, LruCache<K, Arc<V>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
