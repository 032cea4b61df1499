//! One runner's way to the store, with everything that can go wrong on it.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use jiff::Timestamp;
use pravo_backends::{Condition, Entry, Error, Failure, Object, Page, Put, Requests, Store};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::Universe;
use crate::state::StoredNode;

/// A safeguard made ineffective, to show that the checks would notice its absence.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sabotage {
    Fence,
    Intent,
    ReadBack,
    Horizon,
    Snapshot,
    /// Neither a call nor a fence makes the next plan read the node.
    Rereading,
    /// The log and the snapshot always look as if nobody had written them.
    Idleness,
}

/// What befalls a runner at one of its steps. Each request is two: sending it, and its reply.
#[derive(Clone, Copy)]
pub enum Fate {
    Crash,
    /// Nothing gets through, lease renewals included, and then everything does.
    Pause(Duration),
    /// Every request fails.
    Outage(Duration),
}

pub struct Link {
    universe: Universe,
    runner: usize,
    /// How likely a request is to be throttled, lost or late.
    flakiness: f64,
    pub crashed: watch::Sender<bool>,
    status: Mutex<Status>,
}

struct Status {
    steps: usize,
    requests: Requests,
    nodes_read: usize,
    nodes_written: usize,
    fate: Option<(usize, Fate)>,
    paused_until: Instant,
    down_until: Instant,
    /// The keys of writes whose reply was lost.
    unconfirmed: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Glitch {
    /// 409, 429 or 503.
    Busy,
    LostRequest,
    LostReply,
    Late,
}

impl Link {
    pub fn new(
        universe: Universe,
        runner: usize,
        flakiness: f64,
        fate: Option<(usize, Fate)>,
    ) -> Self {
        Self {
            universe,
            runner,
            flakiness,
            crashed: watch::Sender::new(false),
            status: Mutex::new(Status {
                steps: 0,
                requests: Requests::default(),
                nodes_read: 0,
                nodes_written: 0,
                fate,
                paused_until: Instant::now(),
                down_until: Instant::now(),
                unconfirmed: BTreeSet::new(),
            }),
        }
    }

    pub fn requests(&self) -> Requests {
        self.status.lock().unwrap().requests
    }

    /// How many requests were for a single node.
    pub fn nodes_read(&self) -> usize {
        self.status.lock().unwrap().nodes_read
    }

    pub fn nodes_written(&self) -> usize {
        self.status.lock().unwrap().nodes_written
    }

    async fn step(&self) {
        sleep(self.universe.dice.millis(15)).await;
        let paused_until = {
            let mut status = self.status.lock().unwrap();
            status.steps += 1;
            match status.fate.filter(|(step, _)| *step == status.steps) {
                Some((_, Fate::Crash)) => drop(self.crashed.send_replace(true)),
                Some((_, Fate::Pause(length))) => status.paused_until = Instant::now() + length,
                Some((_, Fate::Outage(length))) => status.down_until = Instant::now() + length,
                None => {}
            }
            status.paused_until
        };
        if *self.crashed.borrow() {
            std::future::pending::<()>().await;
        }
        sleep_until(paused_until).await;
    }

    /// `None` if no reply came.
    async fn request<T>(
        &self,
        key: &str,
        effect: impl FnOnce(&Universe) -> T + Send + 'static,
    ) -> Result<Option<T>, Error> {
        use Glitch::{Busy, Late, LostReply, LostRequest};
        self.step().await;
        let dice = &self.universe.dice;
        let down = self.status.lock().unwrap().down_until > Instant::now();
        let glitch = (down || dice.chance(self.flakiness))
            .then(|| dice.pick(&[Busy, LostRequest, LostReply, Late]));
        let reply = match glitch {
            Some(Busy) => return Err(Error::Unavailable(failure(key))),
            Some(LostRequest) => None,
            Some(LostReply) if down => None,
            Some(Late) => {
                let (universe, delay) = (
                    self.universe.clone(),
                    dice.millis(dice.pick(&[200, 5_000, 150_000])),
                );
                tokio::spawn(async move {
                    sleep(delay).await;
                    effect(&universe);
                });
                None
            }
            Some(LostReply) | None => Some(effect(&self.universe)).filter(|_| glitch.is_none()),
        };
        self.step().await;
        Ok(reply)
    }

    async fn read<T>(
        &self,
        key: &str,
        effect: impl FnOnce(&Universe) -> T + Send + 'static,
    ) -> Result<T, Error> {
        self.request(key, effect)
            .await?
            .ok_or_else(|| Error::Unreachable(failure(key)))
    }
}

impl Universe {
    fn get(&self, key: &str) -> Option<Object> {
        at_once(self.store.get(key))
    }

    fn put(&self, runner: usize, key: &str, mut body: Vec<u8>, mut condition: Condition) -> Put {
        let found = self.get(key);
        // MinIO takes a write at a version of a missing key for a creation.
        if found.is_none() && matches!(condition, Condition::At(_)) {
            condition = Condition::Absent;
        }
        // Whatever sabotage writes back has no checksum.
        let node = |body: &[u8]| {
            let mut node = serde_json::from_slice::<StoredNode>(body).ok()?;
            node.unrecognised = Default::default();
            Some(node)
        };
        match (self.sabotage, &found) {
            (Some(Sabotage::Fence), Some(found))
                if node(&body).is_some_and(|n| n.holder.is_none()) =>
            {
                return Put::Done(found.generation.clone());
            }
            (Some(Sabotage::Horizon), _) if key == "meta.json" => {
                let mut meta: serde_json::Map<_, _> = serde_json::from_slice(&body).unwrap();
                meta.retain(|name, _| name != "collected" && name != "check");
                body = serde_json::to_vec(&meta).unwrap();
            }
            // The snapshot would otherwise still have the marks that the nodes are stripped of.
            (Some(Sabotage::Snapshot | Sabotage::Rereading), _) if key.starts_with("snapshot") => {
                body.truncate(20);
            }
            (Some(Sabotage::Intent), _) => {
                let stripped = node(&body).map(|node| StoredNode {
                    in_flight: None,
                    ..node
                });
                body = stripped.map_or(body, |node| serde_json::to_vec(&node).unwrap());
            }
            (Some(Sabotage::Rereading), _) => {
                if let Some(mut node) = node(&body) {
                    (node.in_flight, node.unsettled) = (None, Vec::new());
                    for record in node.record.iter_mut() {
                        record.refreshed_at.get_or_insert(record.updated_at);
                    }
                    body = serde_json::to_vec(&node).unwrap();
                }
            }
            _ => {}
        }
        let put = at_once(self.store.put(key, &body, &condition));
        if matches!(put, Put::Done(_)) {
            let meta = self.get("meta.json").map(|meta| meta.body);
            self.ledger()
                .written(runner, key, &body, &meta.unwrap_or_default());
        }
        put
    }
}

#[async_trait]
impl Store for Link {
    fn location(&self) -> String {
        "the simulated store".to_owned()
    }

    async fn get(&self, key: &str) -> Result<Option<Object>, Error> {
        self.status.lock().unwrap().requests.get += 1;
        let is_node = key.starts_with(&self.universe.ledger().folder);
        self.status.lock().unwrap().nodes_read += usize::from(is_node);
        let owned = key.to_owned();
        let mut object = self.read(key, move |universe| universe.get(&owned)).await?;
        if self.status.lock().unwrap().unconfirmed.remove(key)
            && self.universe.sabotage == Some(Sabotage::ReadBack)
        {
            object.iter_mut().for_each(|object| object.body.push(b' '));
        }
        Ok(object)
    }

    async fn list(&self, prefix: &str) -> Result<Vec<Entry>, Error> {
        self.status.lock().unwrap().requests.list += 1;
        let owned = prefix.to_owned();
        let mut entries = self
            .read(prefix, move |universe| at_once(universe.store.list(&owned)))
            .await?;
        if self.universe.sabotage == Some(Sabotage::Idleness) && prefix == "snapshot" {
            entries.clear();
        }
        // A bucket gives a thousand keys to a request.
        self.status.lock().unwrap().requests.list += entries.len().saturating_sub(1) / 1000;
        entries
            .iter_mut()
            .for_each(|entry| entry.modified = whole_seconds(entry.modified));
        Ok(entries)
    }

    async fn list_page(&self, prefix: &str, after: Option<&str>) -> Result<Option<Page>, Error> {
        let is_of_nodes = prefix == self.universe.ledger().folder;
        let length = self.universe.page_of_nodes.filter(|_| is_of_nodes);
        let mut entries = self.list(prefix).await?;
        entries.retain(|entry| Some(entry.key.as_str()) > after);
        if self.universe.sabotage == Some(Sabotage::Idleness) && prefix == "txn/" {
            entries.clear();
        }
        let is_last = length.is_none_or(|length| entries.len() <= length);
        entries.truncate(length.unwrap_or(usize::MAX));
        Ok(Some(Page { entries, is_last }))
    }

    async fn put(&self, key: &str, body: &[u8], condition: &Condition) -> Result<Put, Error> {
        self.status.lock().unwrap().requests.put += 1;
        let is_node = key.starts_with(&self.universe.ledger().folder);
        self.status.lock().unwrap().nodes_written += usize::from(is_node);
        let (runner, owned, body, condition) = (
            self.runner,
            key.to_owned(),
            body.to_vec(),
            condition.clone(),
        );
        let reply = self
            .request(key, move |universe| {
                universe.put(runner, &owned, body, condition)
            })
            .await?;
        Ok(reply.unwrap_or_else(|| {
            self.status
                .lock()
                .unwrap()
                .unconfirmed
                .insert(key.to_owned());
            Put::Unknown("no reply".to_owned())
        }))
    }

    async fn delete(&self, key: &str) -> Result<(), Error> {
        self.status.lock().unwrap().requests.delete += 1;
        let owned = key.to_owned();
        let delete = move |universe: &Universe| {
            at_once(universe.store.delete(&owned));
            universe.ledger().deleted(&owned);
        };
        self.read(key, delete).await
    }

    async fn now(&self) -> Result<Timestamp, Error> {
        Ok(whole_seconds(at_once(self.universe.store.now())))
    }
}

/// A memory store with no hook never waits and never fails.
pub fn at_once<T>(call: impl Future<Output = Result<T, Error>>) -> T {
    call.now_or_never().unwrap().unwrap()
}

fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap()
}

fn failure(key: &str) -> Failure {
    Failure {
        location: "the simulated store".to_owned(),
        key: key.to_owned(),
        cause: "a simulated fault".to_owned(),
    }
}
