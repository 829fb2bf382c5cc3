//! A picture's instances in another tool's terms.

use std::sync::Arc;

use actix_web::web::Data;
use bytes::Bytes;
use seggate_engine::pipeline::{Needs, Outcome, Permit, Prepare, Segmentation, Source, timed};
use seggate_vision::error::Result;
use serde::Serialize;

use crate::formats::to_json;
use crate::http::service::Service;
use crate::runs::Meter;

type Translate<T> = dyn Fn(&Segmentation, &Permit) -> Result<T> + Send + Sync;

pub struct Translation<T> {
    pub service: Data<Service>,
    pub needs: Needs,
    /// It runs on a worker.
    pub translate: Box<Translate<T>>,
}

impl Translation<Bytes> {
    /// For a tool that takes masks, in JSON.
    pub fn to_json<Message: Serialize>(
        service: &Data<Service>,
        translate: impl Fn(&Segmentation, &Permit) -> Result<Message> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            service: service.clone(),
            needs: Needs { masks: true, pixels: false },
            translate: Box::new(move |found, permit| Ok(permit.attach(to_json(&translate(found, permit)?)?))),
        })
    }
}

impl<S: Source, T: Send + 'static> Prepare<S> for Translation<T> {
    type Output = T;

    fn needs(&self) -> Needs {
        self.needs
    }

    async fn prepare(self: Arc<Self>, _: Arc<S>, outcome: Outcome) -> Result<T> {
        let Outcome { segmentation: found, mut timings, permit, .. } = outcome;
        let translate = move |permit: &Permit| {
            let (message, writing) = timed(|| (self.translate)(&found, permit))?;
            timings.postprocess += writing;
            self.service.metrics.observe_picture(&found, timings);
            Ok(message)
        };
        permit.on_worker(translate).await
    }
}
