//! A backend in this process for tests, which can be made to fail, hang, or change its model.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use seggate_vision::error::{Code, Result};
use seggate_vision::tensor::{DataType, Tensor, TensorSpec};
use tokio::sync::watch;
use tokio::time::Instant;

use super::interface::{Backend, Call, Description, ModelId, Reply};
use super::replicas::{Balancer, Members, Replica};

/// A YOLOv5 with a 32x32 input has this many rows.
const ROWS: usize = 63;

/// A fake 32x32 YOLOv5 detector. Every picture shows one object, of the class that sorts first by name, so a
/// reply that is read with another model's names gives a wrong name.
pub struct FakeBackend {
    state: Mutex<State>,
    is_hung: watch::Sender<bool>,
}

#[derive(Default)]
struct State {
    /// The class names of each version. The last version is the default.
    versions: BTreeMap<String, Vec<String>>,
    /// The next calls fail with these.
    inference_failures: VecDeque<Code>,
    description_failures: VecDeque<Code>,
    inferences: usize,
}

impl FakeBackend {
    /// A fake that serves these classes as version 1.
    pub fn with_classes(names: &[&str]) -> Arc<Self> {
        let fake = Self { state: Mutex::default(), is_hung: watch::Sender::new(false) };
        fake.serve("1", names);
        Arc::new(fake)
    }

    /// Adds a version, or replaces it.
    pub fn serve(&self, version: &str, names: &[&str]) {
        self.state.lock().versions.insert(version.into(), names.iter().map(|&name| name.into()).collect());
    }

    pub fn fail_inferences(&self, codes: impl IntoIterator<Item = Code>) {
        self.state.lock().inference_failures.extend(codes);
    }

    pub fn fail_descriptions(&self, codes: impl IntoIterator<Item = Code>) {
        self.state.lock().description_failures.extend(codes);
    }

    /// While it is hung, calls arrive but are not answered.
    pub fn set_hung(&self, is_hung: bool) {
        self.is_hung.send_replace(is_hung);
    }

    /// How many inferences have arrived, answered or not.
    pub fn inferences(&self) -> usize {
        self.state.lock().inferences
    }

    async fn version(&self, model: &ModelId) -> Result<(String, Vec<String>)> {
        self.is_hung.subscribe().wait_for(|is_hung| !is_hung).await.unwrap();
        let state = self.state.lock();
        let found = match &model.version {
            Some(version) => state.versions.get_key_value(version),
            None => state.versions.last_key_value(),
        };
        let (version, names) = found.ok_or_else(|| Code::ModelNotFound.because("no such version"))?;
        Ok((version.clone(), names.clone()))
    }
}

#[async_trait::async_trait]
impl Backend for FakeBackend {
    async fn describe(&self, model: &ModelId) -> Result<Description> {
        let (version, names) = self.version(model).await?;
        if let Some(code) = self.state.lock().description_failures.pop_front() {
            return Err(code.because("the fake was told to fail"));
        }
        Ok(Description {
            versions: vec![version],
            platform: "fake".into(),
            inputs: vec![TensorSpec::new("images", DataType::Fp32, &[1, 3, 32, 32])],
            outputs: vec![table(&names).spec()],
            metadata: Some(serde_json::json!({"names": names}).to_string()),
            ..Description::default()
        })
    }

    async fn infer(&self, call: Call) -> Result<Reply> {
        // A trial run is neither counted nor failed.
        let is_picture = call.id != "trial";
        self.state.lock().inferences += usize::from(is_picture);
        let (version, names) = self.version(&call.model).await?;
        match self.state.lock().inference_failures.pop_front_if(|_| is_picture) {
            Some(code) => Err(code.because("the fake was told to fail")),
            None => Ok(Reply { version, outputs: vec![table(&names)], ..Reply::default() }),
        }
    }
}

fn table(names: &[String]) -> Tensor {
    let columns = 5 + names.len();
    let mut values = vec![0f32; ROWS * columns];
    values[..5].copy_from_slice(&[16.0, 16.0, 8.0, 8.0, 1.0]);
    values[5 + (0..names.len()).min_by_key(|&id| &names[id]).unwrap()] = 0.9;
    Tensor::from_vec("rows", vec![1, ROWS, columns], values).unwrap()
}

/// The fakes as the replicas of one backend.
pub fn balanced(fakes: &[Arc<FakeBackend>]) -> Arc<dyn Backend> {
    struct Fixed(Vec<Arc<Replica>>);
    impl Members for Fixed {
        fn current(&self) -> Result<Vec<Arc<Replica>>> {
            Ok(self.0.clone())
        }
    }
    let replica = |(index, fake): (usize, &Arc<FakeBackend>)| {
        Arc::new(Replica::new(format!("fake {index}"), fake.clone(), Duration::from_secs(3)))
    };
    Arc::new(Balancer::new(Arc::new(Fixed(fakes.iter().enumerate().map(replica).collect()))))
}

pub fn model_id(version: Option<&str>) -> ModelId {
    ModelId { name: "fake".into(), version: version.map(Into::into) }
}

pub fn call(version: Option<&str>) -> Call {
    Call::new(model_id(version), "test", Instant::now() + Duration::from_secs(30))
}
