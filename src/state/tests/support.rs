//! A state in memory, and short ways to fill it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use pravo_backends::{
    CallKind, Condition, Entry, Error, Fault, MemoryStore, Object, Page, Put, Store,
};
use serde_json::json;

use crate::graph::{Addr, addr};
use crate::state::{
    Checkpoint, Claim, Edit, Expected, Invocation, LogAction, Phase, PlanId, Record, State,
    StateError, Timing, Transaction, TxnKind,
};
use crate::world::World;

pub const LEASE: Duration = Duration::from_secs(60);

/// A clock that stands still, and ids that count up.
#[derive(Default)]
pub struct CountingWorld(AtomicU64);

impl World for CountingWorld {
    fn now(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH
    }

    fn unique(&self) -> String {
        format!("{:016x}", self.0.fetch_add(1, Ordering::Relaxed))
    }

    fn secret(&self) -> [u8; 32] {
        let mut secret = [0; 32];
        secret[..16].copy_from_slice(self.unique().as_bytes());
        secret
    }
}

/// One store, which any number of runners can open.
pub struct Bucket {
    pub store: MemoryStore,
    pub world: Arc<CountingWorld>,
}

impl Bucket {
    pub fn empty() -> Self {
        Self {
            store: MemoryStore::new(),
            world: Arc::default(),
        }
    }

    /// A state with a record at revision 1 for each address, which has the given dependencies.
    pub async fn with(nodes: &[(&str, &[&str])]) -> Self {
        let bucket = Self::empty();
        bucket.runner().make_ready(None).await.unwrap();
        for (name, dependencies) in nodes {
            bucket.put(name, dependencies).await;
        }
        bucket
    }

    /// The state as a new process sees it.
    pub fn runner(&self) -> State {
        self.runner_on(&self.store.connection())
    }

    pub fn runner_on(&self, connection: &(impl Store + Clone + 'static)) -> State {
        let timing = Timing {
            lease: LEASE,
            store_retry: Duration::from_secs(1),
        };
        let (store, local) = (Arc::new(connection.clone()), Arc::new(MemoryStore::new()));
        State::new(store, local, self.world.clone(), timing)
    }

    /// The claim of a new plan that writes and reads these nodes as they are now.
    pub async fn claim(&self, writes: &[&str], reads: &[&str]) -> Claim {
        let view = self.runner().view().await.unwrap();
        let expected = |name: &&str| (addr(name), Expected::in_view(&view, &addr(name)));
        Claim {
            writes: writes.iter().map(expected).collect(),
            reads: reads.iter().map(expected).collect(),
            ..Claim::new(TxnKind::Apply, PlanId::new(&*self.world))
        }
    }

    pub async fn begin(&self, claim: &Claim) -> Result<Transaction, StateError> {
        begin(&self.runner(), claim).await
    }

    /// Locks the nodes for a new plan.
    pub async fn lock(&self, writes: &[&str]) -> Transaction {
        self.begin(&self.claim(writes, &[]).await).await.unwrap()
    }

    /// Records an object in a transaction of its own.
    pub async fn put(&self, name: &str, dependencies: &[&str]) {
        let txn = self.lock(&[name]).await;
        put(&txn, name, dependencies).await;
        txn.end(Phase::Applied, "put").await.unwrap();
    }
}

/// Lists a given number of nodes in each reply, and twelve of any other objects.
#[derive(Clone)]
pub struct Paged {
    store: MemoryStore,
    nodes: usize,
}

impl Paged {
    pub fn new(connection: &MemoryStore, nodes: usize) -> Self {
        let store = connection.clone();
        Self { store, nodes }
    }
}

#[async_trait]
impl Store for Paged {
    async fn list_page(&self, prefix: &str, after: Option<&str>) -> Result<Option<Page>, Error> {
        let length = if prefix == "nodes/" { self.nodes } else { 12 };
        let mut entries = self.list(prefix).await?;
        entries.retain(|entry| Some(entry.key.as_str()) > after);
        let is_last = entries.len() <= length;
        entries.truncate(length);
        Ok(Some(Page { entries, is_last }))
    }

    fn location(&self) -> String {
        self.store.location()
    }

    async fn get(&self, key: &str) -> Result<Option<Object>, Error> {
        self.store.get(key).await
    }

    async fn list(&self, prefix: &str) -> Result<Vec<Entry>, Error> {
        self.store.list(prefix).await
    }

    async fn put(&self, key: &str, body: &[u8], condition: &Condition) -> Result<Put, Error> {
        self.store.put(key, body, condition).await
    }

    async fn delete(&self, key: &str) -> Result<(), Error> {
        self.store.delete(key).await
    }

    async fn now(&self) -> Result<Timestamp, Error> {
        self.store.now().await
    }
}

pub async fn begin(state: &State, claim: &Claim) -> Result<Transaction, StateError> {
    Ok(state.begin(claim, &invocation("ann")).await?.0)
}

pub async fn put(txn: &Transaction, name: &str, dependencies: &[&str]) {
    let (node, edit) = (addr(name), Edit::Put(record(name, dependencies)));
    let written = txn.rewrite(&node, LogAction::Record, &edit, Checkpoint::Complete);
    written.await.unwrap();
}

pub fn invocation(actor: &str) -> Invocation {
    Invocation {
        command: "pravo apply".to_owned(),
        actor: actor.to_owned(),
        host: "ci".to_owned(),
        pid: 7,
        ..Invocation::default()
    }
}

pub fn addrs(names: &[&str]) -> Vec<Addr> {
    names.iter().map(|name| addr(name)).collect()
}

pub fn record(id: &str, dependencies: &[&str]) -> Record {
    let time = Timestamp::UNIX_EPOCH;
    let record = json!({
        "mode": "managed", "type": "thing", "provider": "pravo/test", "provider_key": "test",
        "provider_addr": "test", "provider_version": "", "provider_config": "",
        "object": {"schema_version": 0, "attributes": {"id": id}},
        "dependencies": dependencies, "config_hash": "", "refreshed_at": time,
        "applied_at": time, "updated_at": time, "txn": "",
    });
    serde_json::from_str(&record.to_string()).unwrap()
}

/// Lets `allowed` more writes of nodes through, and denies all later ones.
pub fn deny_node_writes_after(connection: &MemoryStore, allowed: usize) {
    let seen = AtomicUsize::new(0);
    connection.set_hook(move |call| {
        let writes_node = call.kind == CallKind::Put && call.key.starts_with("nodes/");
        (writes_node && seen.fetch_add(1, Ordering::Relaxed) >= allowed).then_some(Fault::Deny)
    });
}
