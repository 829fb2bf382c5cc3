//! Sends each call to the least busy replica that has the very model which the caller expects.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::future::join_all;
use parking_lot::Mutex;
use seggate_vision::error::{Code, Error, Result};

use super::replica::{Health, Replica};
use crate::backend::interface::{Backend, Call, Description, ModelId, Reply, TritonDocument};

/// Where a balancer learns which replicas there are.
pub trait Members: Send + Sync {
    /// The current replicas. If there are none and the reason is known, that reason is the error.
    fn current(&self) -> Result<Vec<Arc<Replica>>>;
}

pub struct Balancer {
    members: Arc<dyn Members>,
    /// A counter that advances with each call, so that idle replicas take turns.
    rotation: AtomicUsize,
    /// For each model, the reasons that were last logged.
    left_out: Mutex<HashMap<String, Vec<String>>>,
}

impl Balancer {
    pub fn new(members: Arc<dyn Members>) -> Self {
        Self { members, rotation: 0.into(), left_out: Mutex::default() }
    }

    /// The replicas to try: the healthy ones, least busy first, and then the suspect ones. Fails if there are none.
    fn in_order(&self, call: &Call) -> Result<Vec<Arc<Replica>>> {
        let mut healthy = Vec::new();
        let mut suspect = Vec::new();
        let mut reason = None;
        for replica in self.members.current()? {
            match replica.health(call) {
                Health::Healthy => healthy.push(replica),
                Health::Suspect => suspect.push(replica),
                Health::Unhealthy(why) => _ = reason.get_or_insert(why),
            }
        }
        let first = self.rotation.fetch_add(1, Relaxed) % healthy.len().max(1);
        healthy.rotate_left(first);
        healthy.sort_by_cached_key(|replica| replica.in_flight());
        healthy.append(&mut suspect);
        if healthy.is_empty() { Err(reason.unwrap_or_else(no_replica)) } else { Ok(healthy) }
    }

    /// Logs once why a replica is left out. `reasons` has one for each that is left out now.
    fn log_left_out(&self, model: &ModelId, reasons: Vec<String>) {
        let before = self.left_out.lock().insert(model.name.clone(), reasons.clone()).unwrap_or_default();
        for why in reasons.iter().filter(|why| !before.contains(why)) {
            tracing::warn!("leaving out a replica of model {:?}: {why}", model.name);
        }
    }
}

#[async_trait::async_trait]
impl Backend for Balancer {
    /// Asks every replica, which is how one that was left out comes back. It gives the first description.
    async fn describe(&self, model: &ModelId) -> Result<Description> {
        let replicas = self.members.current()?;
        let ask = async |replica: &Arc<Replica>| match replica.describe(model).await {
            // A replica that is too busy to answer keeps its last description.
            Err(busy) if busy.code == Code::DeadlineExceeded => replica.described(model).ok_or(busy),
            answer => answer,
        };
        let answers = join_all(replicas.iter().map(ask)).await;
        let Some(agreed) = answers.iter().flatten().next() else {
            // The error of a replica that could be reached is the most useful one to report.
            let weight = |error: &Error| (error.code != Code::DeadlineExceeded, error.code == Code::BackendUnavailable);
            return Err(answers.into_iter().filter_map(Result::err).min_by_key(weight).unwrap_or_else(no_replica));
        };
        if model.version.is_none() {
            let reason = |(replica, answer): (_, &Result<Description>)| match answer {
                Ok(own) => (!own.is_alike(agreed)).then(|| format!("the one at {replica} has another model")),
                Err(error) => Some(error.message.clone()),
            };
            self.log_left_out(model, replicas.iter().zip(&answers).filter_map(reason).collect());
        }
        Ok(agreed.clone())
    }

    async fn infer(&self, call: Call) -> Result<Reply> {
        let mut failure = None;
        for replica in self.in_order(&call)? {
            match replica.infer(call.clone()).await {
                Err(error) if error.code == Code::BackendUnavailable => _ = failure.get_or_insert(error),
                Err(error) if error.code == Code::ModelNotFound => failure = Some(error),
                finished => return finished,
            }
        }
        Err(failure.unwrap_or_else(no_replica))
    }

    async fn triton_json(&self, model: &ModelId, document: TritonDocument) -> Result<serde_json::Value> {
        // Always from the same replica, so that two readings of a counter can be compared.
        let replica = self.members.current()?.into_iter().min_by_key(|replica| replica.described(model).is_none());
        replica.ok_or_else(no_replica)?.triton_json(model, document).await
    }

    async fn close(&self) {
        join_all(self.members.current().iter().flatten().map(|replica| replica.close())).await;
    }
}

fn no_replica() -> Error {
    Code::BackendUnavailable.because("the backend's name has no address")
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::backend::fake::{FakeBackend, balanced, call, model_id};

    /// Two replicas, their balancer, and a call that expects the model which it describes.
    async fn start(names: [&[&str]; 2]) -> ([Arc<FakeBackend>; 2], Arc<dyn Backend>, Call) {
        let fakes = names.map(FakeBackend::with_classes);
        let balancer = balanced(&fakes);
        let expects = Some(Arc::new(balancer.describe(&model_id(None)).await.unwrap()));
        (fakes, balancer, Call { expects, ..call(None) })
    }

    async fn send_ten(balancer: &dyn Backend, call: &Call) {
        for _ in 0..10 {
            balancer.infer(call.clone()).await.unwrap();
        }
    }

    #[tokio::test]
    async fn idle_replicas_take_turns() {
        let ([first, second], balancer, call) = start([&["cat"], &["cat"]]).await;
        send_ten(&*balancer, &call).await;
        assert_eq!([first.inferences(), second.inferences()], [5, 5]);
    }

    #[tokio::test]
    async fn an_unavailable_replica_is_left_out_until_it_describes_the_model_again() {
        let ([first, second], balancer, call) = start([&["cat"], &["cat"]]).await;
        first.fail_inferences([Code::BackendUnavailable]);
        send_ten(&*balancer, &call).await;
        assert_eq!([first.inferences(), second.inferences()], [1, 10]);
        balancer.describe(&model_id(None)).await.unwrap();
        send_ten(&*balancer, &call).await;
        assert_eq!([first.inferences(), second.inferences()], [6, 15]);
    }

    #[tokio::test]
    async fn a_replica_with_other_classes_gets_no_work() {
        let ([first, odd], balancer, call) = start([&["cat", "dog"], &["dog", "cat"]]).await;
        send_ten(&*balancer, &call).await;
        assert_eq!([first.inferences(), odd.inferences()], [10, 0]);
    }

    #[tokio::test]
    async fn a_replica_with_other_classes_is_no_fallback_either() {
        let ([first, odd], balancer, call) = start([&["cat", "dog"], &["dog", "cat"]]).await;
        first.fail_inferences([Code::BackendUnavailable]);
        assert_eq!(balancer.infer(call.clone()).await.unwrap_err().code, Code::BackendUnavailable);
        send_ten(&*balancer, &call).await;
        assert_eq!(odd.inferences(), 0);
    }

    #[tokio::test]
    async fn asking_for_one_version_moves_no_traffic_of_another() {
        let ([first, newer], balancer, call) = start([&["cat", "dog"], &["cat", "dog"]]).await;
        newer.serve("2", &["dog", "cat"]);
        for version in [None, Some("2")] {
            balancer.describe(&model_id(version)).await.unwrap();
        }
        send_ten(&*balancer, &call).await;
        assert_eq!([first.inferences(), newer.inferences()], [10, 0]);
        assert_eq!(balancer.describe(&model_id(Some("3"))).await.unwrap_err().code, Code::ModelNotFound);
    }

    #[tokio::test]
    async fn a_reply_from_a_version_that_came_after_the_call_was_made_is_not_read_with_the_old_names() {
        let fake = FakeBackend::with_classes(&["cat", "dog"]);
        let balancer = balanced(std::slice::from_ref(&fake));
        let id = model_id(None);
        let expects = Some(Arc::new(balancer.describe(&id).await.unwrap()));
        fake.set_hung(true);
        let mut reply = std::pin::pin!(balancer.infer(Call { expects, ..call(None) }));
        assert!(reply.as_mut().now_or_never().is_none());
        fake.serve("2", &["dog", "cat"]);
        fake.set_hung(false);
        balancer.describe(&id).await.unwrap();
        assert_eq!(reply.await.unwrap_err().code, Code::BadBackendReply);
    }

    #[tokio::test]
    async fn one_failed_check_changes_nothing() {
        let ([first, _], balancer, call) = start([&["cat", "dog"], &["dog", "cat"]]).await;
        first.fail_descriptions([Code::ModelFailed]);
        assert_eq!(balancer.describe(&model_id(None)).await.unwrap(), *call.expects.unwrap());
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_to_a_hung_replica_goes_to_another() {
        let ([hung, other], balancer, call) = start([&["cat"], &["cat"]]).await;
        hung.set_hung(true);
        let id = model_id(None);
        let (reply, description) = tokio::join!(balancer.infer(call), balancer.describe(&id));
        assert!(reply.is_ok());
        assert!(description.is_ok());
        assert_eq!([hung.inferences(), other.inferences()], [1, 1]);
    }
}
