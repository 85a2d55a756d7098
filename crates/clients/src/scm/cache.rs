//! What one process remembers of git hosts, so that it spends few of a token's requests.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use jiff::Timestamp;
use reqwest::header::HeaderMap;
use sha2::{Digest, Sha256};

/// Beyond this, a table starts again empty, which costs one request for each entry still in use.
const MAX_BYTES: usize = 16 << 20;
/// What an entry is taken to need beside its body.
const ENTRY_BYTES: usize = 2 << 10;

/// A digest of an address and of the token that asked, so that no token sees another's answers.
pub(super) type Key = [u8; 32];

pub(super) fn key(token: &str, address: &str) -> Key {
    let digest = Sha256::new().chain_update(Sha256::digest(token));
    digest.chain_update(address).finalize().into()
}

#[derive(Clone, Default)]
pub struct Cache(pub(super) Arc<Tables>);

#[derive(Default)]
pub(super) struct Tables {
    /// Answers that came with an ETag. GitHub does not count a request that finds one unchanged.
    pub answers: Table<(HeaderMap, Vec<u8>)>,
    /// Until when each host has asked a token to wait.
    pub limits: Table<Timestamp>,
    /// The last status that each commit was given.
    pub statuses: Table<String>,
    /// Which of a git URL's possible API addresses answered.
    pub locations: Table<usize>,
}

/// Values, and the bytes put in since it was last empty.
pub(super) struct Table<T>(Mutex<(HashMap<Key, T>, usize)>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Table<T> {
    pub(super) fn get(&self, key: &Key) -> Option<T> {
        let table = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        table.0.get(key).cloned()
    }

    pub(super) fn insert(&self, key: Key, value: T, bytes: usize) {
        let (values, used) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if *used + bytes > MAX_BYTES {
            (*values, *used) = (HashMap::new(), 0);
        }
        *used += bytes + ENTRY_BYTES;
        values.insert(key, value);
    }
}
