//! All the servers behind some addresses, as one backend.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Context;
use futures_util::future::join_all;

use super::replica::Replica;
use super::{Address, Connection, Peer};
use crate::backend::{Backend, Call, Description, ModelId, Reply, Topic};
use crate::error::{Code, Error, Result};

const LOOKUP_INTERVAL: Duration = Duration::from_secs(2);
const MAX_REPLICAS_PER_NAME: usize = 256;

pub struct Replicas {
    addresses: Vec<Address>,
    connection: Arc<Connection>,
    /// For each address, its replicas or the reason why it has none.
    found: Mutex<Vec<Result<Vec<Arc<Replica>>>>>,
    /// Moves on with each call, so that idle replicas take turns.
    turn: AtomicUsize,
}

impl Replicas {
    /// Looks the addresses up once now, and then for as long as they are in use.
    pub async fn open(addresses: Vec<Address>, connection: Connection) -> anyhow::Result<Arc<Self>> {
        let found = Mutex::new(vec![Ok(Vec::new()); addresses.len()]);
        let replicas = Arc::new(Self { addresses, connection: Arc::new(connection), found, turn: 0.into() });
        for address in &replicas.addresses {
            // Bad certificates show now, even if the name has no address yet. Nothing is connected to.
            let trial = replicas.replica(address, ([127, 0, 0, 1], address.port).into());
            trial.with_context(|| format!("cannot set up the connection to {address}"))?;
        }
        replicas.look_up().await;
        let watched = Arc::downgrade(&replicas);
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(LOOKUP_INTERVAL).await;
                let Some(replicas) = watched.upgrade() else { return };
                replicas.look_up().await;
            }
        });
        Ok(replicas)
    }

    fn replica(&self, address: &Address, socket: SocketAddr) -> anyhow::Result<Arc<Replica>> {
        Replica::new(Peer { address: address.clone(), socket, connection: Arc::clone(&self.connection) }).map(Arc::new)
    }

    async fn look_up(&self) {
        for (index, address) in self.addresses.iter().enumerate() {
            let sockets = address.look_up().await;
            let known = self.found()[index].clone().unwrap_or_default();
            let found = match sockets {
                // A name server that is away says nothing about the replicas.
                Err(_) if !known.is_empty() => continue,
                Err(why) => {
                    Err(Code::BackendUnavailable.because(format!("no answer from the backend at {address}: {why}")))
                }
                Ok(mut sockets) => {
                    sockets.sort_unstable();
                    sockets.dedup();
                    let replica = |socket| match known.iter().find(|replica| replica.peer.socket == socket) {
                        Some(replica) => Ok(Arc::clone(replica)),
                        None => self
                            .replica(address, socket)
                            .map_err(|why| Code::BackendUnavailable.because(format!("{why:#}"))),
                    };
                    sockets.into_iter().take(MAX_REPLICAS_PER_NAME).map(replica).collect()
                }
            };
            self.found()[index] = found;
        }
    }

    fn found(&self) -> MutexGuard<'_, Vec<Result<Vec<Arc<Replica>>>>> {
        self.found.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn all(&self) -> Vec<Arc<Replica>> {
        self.found().iter().flatten().flatten().cloned().collect()
    }

    /// The error for when there is no replica to ask.
    fn nobody(&self) -> Error {
        let reason = self.found().iter().find_map(|found| found.as_ref().err().cloned());
        reason.unwrap_or_else(|| Code::BackendUnavailable.because("the backend's name has no address"))
    }

    /// Those that serve the model, least busy first. If none is known to, all the others.
    fn in_order(&self, model: &ModelId) -> Vec<Arc<Replica>> {
        let mut replicas = self.all();
        if replicas.iter().any(|replica| replica.serves(model)) {
            replicas.retain(|replica| replica.serves(model));
        }
        let first = self.turn.fetch_add(1, Relaxed) % replicas.len().max(1);
        replicas.rotate_left(first);
        replicas.sort_by_cached_key(|replica| replica.in_flight());
        replicas
    }

    fn leave_out(&self, replica: &Replica, model: &ModelId, why: &str) {
        if replica.set_serving(model, false) && self.all().len() > 1 {
            tracing::warn!("leaving out a replica of model {:?}: {why}", model.name);
        }
    }
}

#[async_trait::async_trait]
impl Backend for Replicas {
    /// Asks every replica, which is how one that was left out comes back.
    async fn describe(&self, model: &ModelId) -> Result<Description> {
        let replicas = self.all();
        let answers = join_all(replicas.iter().map(|replica| replica.describe(model))).await;
        let agreed = answers.iter().flatten().next();
        for (replica, answer) in replicas.iter().zip(&answers) {
            match answer {
                Ok(own) if agreed.is_some_and(|agreed| is_alike(own, agreed)) => _ = replica.set_serving(model, true),
                // In the middle of a rolling update. Its answers would be read with the wrong shapes or names.
                Ok(_) => self.leave_out(replica, model, &format!("the one at {} has another model", replica.peer)),
                Err(error) if error.code == Code::DeadlineExceeded => {}
                Err(error) if error.code == Code::ModelNotFound && model.version.is_some() => {}
                Err(error) => self.leave_out(replica, model, &error.message),
            }
        }
        // A replica that is there has more to say than one that is not.
        let weight = |error: &&Error| (error.code != Code::DeadlineExceeded, error.code == Code::BackendUnavailable);
        let reason = || answers.iter().filter_map(|answer| answer.as_ref().err()).min_by_key(weight).cloned();
        agreed.cloned().ok_or_else(|| reason().unwrap_or_else(|| self.nobody()))
    }

    async fn infer(&self, call: Call) -> Result<Reply> {
        let mut failure = None;
        for replica in self.in_order(&call.model) {
            match replica.infer(call.clone()).await {
                Err(error) if error.code == Code::BackendUnavailable => {
                    self.leave_out(&replica, &call.model, &error.message);
                    failure.get_or_insert(error);
                }
                Err(error) if error.code == Code::ModelNotFound => failure = Some(error),
                finished => return finished,
            }
        }
        Err(failure.unwrap_or_else(|| self.nobody()))
    }

    async fn report(&self, model: &ModelId, topic: Topic) -> Result<serde_json::Value> {
        // Always from the same replica, so that two readings of a counter can be compared.
        let replica =
            self.all().into_iter().min_by_key(|replica| !replica.serves(model)).ok_or_else(|| self.nobody())?;
        let late = |_| Err(Code::DeadlineExceeded.because("the backend gave no answer (--backend-timeout)"));
        tokio::time::timeout(self.connection.timeout, replica.backend.report(model, topic)).await.unwrap_or_else(late)
    }

    async fn close(&self) {
        _ = tokio::time::timeout(
            self.connection.timeout,
            join_all(self.all().iter().map(|replica| replica.backend.close())),
        )
        .await;
    }
}

fn is_alike(a: &Description, b: &Description) -> bool {
    (&a.inputs, &a.outputs, &a.metadata) == (&b.inputs, &b.outputs, &b.metadata)
}
