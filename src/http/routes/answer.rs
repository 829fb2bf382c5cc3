//! What `/inference` and its batch make of each picture: the report, or the document that `format` asks for.

use std::sync::Arc;
use std::time::Instant;

use actix_web::web::Data;
use bytes::Bytes;
use tokio::task::spawn_blocking;

use super::outputs;
use crate::error::Result;
use crate::formats::{self, Contents, Document, JSON, ResultFile, ResultWriter, Written, to_json};
use crate::http::query::Pairs;
use crate::http::service::Service;
use crate::http::source::RequestPicture;
use crate::http::trace::Trace;
use crate::options::Options;
use crate::pipeline::{Needs, Outcome, Prepare, Timings};
use crate::warning::Warning;

/// A request, less its pictures.
pub struct InferenceRequest {
    service: Data<Service>,
    pub options: Options,
    started: Instant,
    /// What a link to the gateway must start with.
    prefix: String,
}

pub struct Answer {
    pub media_type: &'static str,
    pub body: Bytes,
    pub timings: Timings,
    /// Those that the body has no place for.
    pub warnings: Vec<Warning>,
}

impl InferenceRequest {
    pub fn new(service: &Data<Service>, trace: &Trace, pairs: Pairs) -> Result<Arc<Self>> {
        let catalog = &service.pipeline.catalog;
        let options = catalog.options(pairs)?;
        formats::check_for_pictures(&options)?;
        trace.set_model(&catalog.find(options.model.as_deref())?.name);
        Ok(Arc::new(Self { service: service.clone(), options, started: trace.started, prefix: trace.prefix.clone() }))
    }

    /// Gives the URL of the stored picture.
    async fn store(self: Arc<Self>, pair: ResultFile, picture: &RequestPicture) -> Result<String> {
        let input = picture.input();
        let store = move || {
            let is_private = self.options.render.redacts();
            let stored = self.service.folders.store(input.as_ref(), &pair.files(&self.options), is_private)?;
            Ok(outputs::url(&self.prefix, &stored))
        };
        spawn_blocking(store).await?
    }
}

impl Prepare<RequestPicture> for InferenceRequest {
    type Output = Answer;

    fn needs(&self) -> Needs {
        formats::needs(&self.options)
    }

    async fn prepare(self: Arc<Self>, picture: Arc<RequestPicture>, outcome: Outcome) -> Result<Answer> {
        let found = Arc::clone(&outcome.segmentation);
        let fonts = Arc::clone(&self.service.fonts);
        let writer = ResultWriter { options: self.options.clone(), fonts, file_id: picture.file_id.clone() };
        let Written { report, file, timings, permit } = writer.write(outcome).await?;
        self.service.metrics.observe_picture(&found, timings);

        let overlay_url = match file {
            Some(ResultFile { contents: Contents::Document(Document { media_type, bytes }), .. }) => {
                return Ok(Answer {
                    media_type,
                    body: permit.attach(bytes),
                    timings,
                    warnings: found.warnings.clone(),
                });
            }
            Some(pair) => Some(Arc::clone(&self).store(pair, &picture).await?),
            None => None,
        };
        let report = report.finish(overlay_url, self.started.elapsed());
        // A short report takes less time to write than to hand to a worker.
        let json =
            if report.is_large() { permit.on_worker(move |_| to_json(&report)).await? } else { to_json(&report)? };
        Ok(Answer { media_type: JSON, body: permit.attach(json), timings, warnings: Vec::new() })
    }
}

impl From<Answer> for Bytes {
    fn from(answer: Answer) -> Self {
        answer.body
    }
}
