//! Sends each call to the least busy replica that serves its model.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures_util::future::join_all;

use super::replica::Replica;
use crate::backend::interface::{Backend, Call, Description, ModelId, Reply, TritonDocument};
use crate::error::{Code, Error, Result};

/// Where a balancer learns which replicas there are.
pub trait Members: Send + Sync {
    /// Fails if it knows why there are none.
    fn current(&self) -> Result<Vec<Arc<Replica>>>;
}

pub struct Balancer {
    members: Arc<dyn Members>,
    /// Moves on with each call, so that idle replicas take turns.
    rotation: AtomicUsize,
}

impl Balancer {
    pub fn new(members: Arc<dyn Members>) -> Self {
        Self { members, rotation: 0.into() }
    }

    /// The replicas that serve the model, least busy first. If none is known to, all the others.
    fn in_order(&self, model: &ModelId) -> Result<Vec<Arc<Replica>>> {
        let mut replicas = self.members.current()?;
        if replicas.iter().any(|replica| replica.serves(model)) {
            replicas.retain(|replica| replica.serves(model));
        }
        let first = self.rotation.fetch_add(1, Relaxed) % replicas.len().max(1);
        replicas.rotate_left(first);
        replicas.sort_by_cached_key(|replica| replica.in_flight());
        Ok(replicas)
    }

    fn leave_out(&self, replica: &Replica, model: &ModelId, why: &str) {
        let was_serving = replica.serves(model);
        replica.set_serving(model, false);
        if was_serving && self.members.current().is_ok_and(|all| all.len() > 1) {
            tracing::warn!("leaving out a replica of model {:?}: {why}", model.name);
        }
    }
}

#[async_trait::async_trait]
impl Backend for Balancer {
    /// Asks every replica, which is how one that was left out comes back.
    async fn describe(&self, model: &ModelId) -> Result<Description> {
        let replicas = self.members.current()?;
        let answers = join_all(replicas.iter().map(|replica| replica.describe(model))).await;
        let agreed = answers.iter().flatten().next();
        for (replica, answer) in replicas.iter().zip(&answers) {
            match answer {
                Ok(own) if agreed.is_some_and(|agreed| is_alike(own, agreed)) => replica.set_serving(model, true),
                // In the middle of a rolling update. Its answers would be read with the wrong shapes or names.
                Ok(_) => self.leave_out(replica, model, &format!("the one at {replica} has another model")),
                Err(error) if error.code == Code::DeadlineExceeded => {}
                Err(error) if error.code == Code::ModelNotFound && model.version.is_some() => {}
                Err(error) => self.leave_out(replica, model, &error.message),
            }
        }
        // A replica that is there has more to say than one that is not.
        let weight = |error: &&Error| (error.code != Code::DeadlineExceeded, error.code == Code::BackendUnavailable);
        let reason = || answers.iter().filter_map(|answer| answer.as_ref().err()).min_by_key(weight).cloned();
        agreed.cloned().ok_or_else(|| reason().unwrap_or_else(no_replica))
    }

    async fn infer(&self, call: Call) -> Result<Reply> {
        let mut failure = None;
        for replica in self.in_order(&call.model)? {
            match replica.infer(call.clone()).await {
                Err(error) if error.code == Code::BackendUnavailable => {
                    self.leave_out(&replica, &call.model, &error.message);
                    failure.get_or_insert(error);
                }
                Err(error) if error.code == Code::ModelNotFound => failure = Some(error),
                finished => return finished,
            }
        }
        Err(failure.unwrap_or_else(no_replica))
    }

    async fn triton_json(&self, model: &ModelId, document: TritonDocument) -> Result<serde_json::Value> {
        // Always from the same replica, so that two readings of a counter can be compared.
        let replica = self.members.current()?.into_iter().min_by_key(|replica| !replica.serves(model));
        replica.ok_or_else(no_replica)?.triton_json(model, document).await
    }

    async fn close(&self) {
        join_all(self.members.current().iter().flatten().map(|replica| replica.close())).await;
    }
}

fn no_replica() -> Error {
    Code::BackendUnavailable.because("the backend's name has no address")
}

fn is_alike(a: &Description, b: &Description) -> bool {
    a.inputs == b.inputs && a.outputs == b.outputs && a.metadata == b.metadata
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::fake::{FakeBackend, balanced, call, model_id};

    async fn start(names: [&[&str]; 2]) -> ([Arc<FakeBackend>; 2], Arc<dyn Backend>) {
        let fakes = names.map(FakeBackend::with_classes);
        let balancer = balanced(&fakes);
        balancer.describe(&model_id(None)).await.unwrap();
        (fakes, balancer)
    }

    async fn send(balancer: &dyn Backend, count: usize) {
        for _ in 0..count {
            balancer.infer(call(None)).await.unwrap();
        }
    }

    #[tokio::test]
    async fn idle_replicas_take_turns() {
        let ([first, second], balancer) = start([&["cat"], &["cat"]]).await;
        send(&*balancer, 10).await;
        assert_eq!([first.inferences(), second.inferences()], [5, 5]);
    }

    #[tokio::test]
    async fn an_unavailable_replica_is_left_out_until_it_describes_the_model_again() {
        let ([first, second], balancer) = start([&["cat"], &["cat"]]).await;
        first.fail_inferences([Code::BackendUnavailable]);
        send(&*balancer, 10).await;
        assert_eq!([first.inferences(), second.inferences()], [1, 10]);
        balancer.describe(&model_id(None)).await.unwrap();
        send(&*balancer, 10).await;
        assert_eq!([first.inferences(), second.inferences()], [6, 15]);
    }

    #[tokio::test]
    async fn a_replica_with_other_classes_gets_no_work() {
        let ([first, odd], balancer) = start([&["cat", "dog"], &["dog", "cat"]]).await;
        send(&*balancer, 10).await;
        assert_eq!([first.inferences(), odd.inferences()], [10, 0]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_to_a_hung_replica_goes_to_another() {
        let ([hung, other], balancer) = start([&["cat"], &["cat"]]).await;
        hung.set_hung(true);
        let id = model_id(None);
        let (reply, description) = tokio::join!(balancer.infer(call(None)), balancer.describe(&id));
        assert!(reply.is_ok() && description.is_ok());
        assert_eq!([hung.inferences(), other.inferences()], [1, 1]);
    }
}
