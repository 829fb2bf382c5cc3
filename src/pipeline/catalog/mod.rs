//! From the operator's flags and file to the models on offer.

mod config_file;
mod loader;
mod plan;
mod server;

use std::sync::Arc;

use anyhow::ensure;
use futures_util::future::join_all;
pub use loader::EngineChoice;
use loader::Loader;
use plan::Origin;
pub use plan::{Sources, input_size, layout, read_labels};
pub use server::Server;

use super::model::{Model, Offer};
use super::{Options, Passthrough};
use crate::backend::Purpose;
use crate::error::{Code, Result};

pub const DEMO_NOTE: &str = "This is the built-in demo model, which finds only drawn circles, triangles, stars and \
    rings. Try `--model yolo11n-seg`, or serve your own with `--model model.onnx`, or with \
    `--backend grpc://HOST:8001 --model NAME`.";

pub struct Catalog {
    /// The first is the default.
    models: Vec<Arc<Model>>,
    passthrough: Vec<Arc<Passthrough>>,
}

impl Catalog {
    /// A model on a server may come later. A file that cannot be served is an error only if nothing else is left.
    pub async fn open(sources: &Sources, defaults: &Options) -> anyhow::Result<Self> {
        let plans = sources.plans(defaults)?;
        let mut loader = Loader::new(sources);
        let (mut offers, mut passthrough, mut names) = (Vec::new(), Vec::new(), Vec::new());
        let all_local = !plans.iter().any(|plan| matches!(plan.origin, Origin::Server { .. }));
        for plan in plans {
            ensure!(!names.contains(&plan.name), "two models are named {:?}", plan.name);
            names.push(plan.name.clone());
            let (runs_on, backend) = loader.backend(&plan).await?;
            let (name, is_demo) = (plan.name, matches!(plan.origin, Origin::Demo));
            let backend_name = if let Origin::Server { name, .. } = plan.origin { name } else { name.clone() };
            let (overrides, defaults) = (plan.overrides, plan.defaults);
            match plan.purpose {
                Purpose::Passthrough => passthrough.push(Passthrough::watch(name, backend_name, backend)),
                Purpose::Segmentation => {
                    offers.push(Offer { name, backend_name, runs_on, is_demo, backend, overrides, defaults })
                }
            }
        }
        let (models, passthrough) = tokio::join!(join_all(offers.into_iter().map(Model::watch)), join_all(passthrough));

        let failure =
            |model: &Arc<Model>| Some(format!("cannot serve model {:?}: {}", model.name, model.status().err()?));
        if all_local && let Some(failures) = models.iter().map(failure).collect::<Option<Vec<_>>>() {
            anyhow::bail!(failures.join("; "));
        }
        if models.iter().any(|model| model.is_demo) {
            tracing::info!("{DEMO_NOTE}");
        }
        Ok(Self { models, passthrough })
    }

    pub async fn close(&self) {
        join_all(self.models.iter().map(|model| model.close())).await;
    }

    pub fn models(&self) -> &[Arc<Model>] {
        &self.models
    }

    pub fn passthrough(&self, name: &str) -> Option<&Arc<Passthrough>> {
        self.passthrough.iter().find(|model| model.name == name)
    }

    /// Every model of either kind, and why it cannot serve if it cannot.
    pub fn readiness(&self) -> impl Iterator<Item = (&str, Result<()>)> {
        let own = self.models.iter().map(|model| (model.name.as_str(), model.status().map(drop)));
        own.chain(self.passthrough.iter().map(|model| (model.name.as_str(), model.status().map(drop))))
    }

    pub fn find(&self, name: Option<&str>) -> Result<&Arc<Model>> {
        self.models.iter().find(|model| name.is_none_or(|name| model.name == name)).ok_or_else(|| {
            let names = self.models.iter().map(|model| model.name.as_str()).collect::<Vec<_>>().join(", ");
            Code::ModelNotFound.because(match name {
                Some(name) if self.passthrough(name).is_some() => format!("{name:?} is served only under /v2"),
                Some(name) if !names.is_empty() => format!("no model {name:?} is served here, only {names}"),
                _ => "no segmentation model is served here (--model)".into(),
            })
        })
    }
}
