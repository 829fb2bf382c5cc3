//! What `/inference` and its batch make of each picture: the report, or the document that `format` asks for.

use std::sync::Arc;
use std::time::Instant;

use actix_web::web::Data;
use bytes::Bytes;
use parking_lot::Mutex;
use seggate_engine::options::{Delivery, Format, Options};
use seggate_engine::pipeline::{Needs, Outcome, Permit, Prepare, Timings};
use seggate_vision::error::Result;
use seggate_vision::warning::Warning;

use super::outputs;
use crate::formats::{self, Contents, Document, JSON, ResultFile, Written, to_json};
use crate::http::query::Pairs;
use crate::http::service::Service;
use crate::http::source::RequestPicture;
use crate::http::trace::Trace;
use crate::storage::{PNG_SUFFIX, Promise, RelativePath, Role};

/// A request, less its pictures.
pub struct InferenceRequest {
    service: Data<Service>,
    pub options: Options,
    started: Instant,
    /// What a link to the gateway must start with.
    prefix: String,
    /// These keep the stored results until the whole request is answered.
    promises: Mutex<Vec<Promise>>,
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
        let catalog = &service.segmenter.catalog;
        let options = catalog.options(pairs)?;
        formats::check_for_pictures(&options)?;
        trace.set_model(&catalog.find(options.model.as_deref())?.name);
        Ok(Arc::new(Self {
            service: service.clone(),
            options,
            started: trace.started,
            prefix: trace.prefix.clone(),
            promises: Mutex::default(),
        }))
    }

    /// For a request that has failed. If it was to hide, no earlier overlay may stay under its result's name.
    pub async fn withdraw_earlier(&self, input: &RelativePath) {
        let Options { format, overlay, .. } = self.options;
        if !self.options.hides() || (format, overlay) != (Format::Json, Delivery::File) {
            return;
        }
        let Service { segmenter, folders, store_waits, .. } = &**self.service;
        let deadline = tokio::time::Instant::now() + segmenter.limits.deadline;
        if let Err(why) = store_waits.wait(0, deadline, folders.withdraw(input, PNG_SUFFIX)).await {
            tracing::error!("an earlier overlay may be left where a hidden result was asked for: {why}");
        }
    }

    /// Gives the URL of the stored picture. Other pictures have this one's run permit while it waits for the store.
    async fn store(
        &self,
        pair: ResultFile,
        picture: &RequestPicture,
        file_bytes: usize,
        permit: &Permit,
    ) -> Result<Option<String>> {
        let Service { folders, store_waits, .. } = &**self.service;
        let result_bytes = pair.byte_size() as u64;
        let deadline = permit.stop_running(result_bytes);
        let commit = async {
            let mut store = folders.store_for(picture.input().as_ref(), self.options.render.redacts()).await;
            pair.add_to(&mut store, &self.options)?;
            store.commit().await
        };
        let stored = store_waits.wait(file_bytes as u64 + result_bytes, deadline, commit).await?;
        let Some(name) = stored.get(Role::Overlay) else { return Ok(None) };
        self.promises.lock().extend(folders.expiring.promise(name));
        Ok(Some(outputs::url(&self.prefix, name)))
    }
}

impl Prepare<RequestPicture> for InferenceRequest {
    type Output = Answer;

    fn needs(&self) -> Needs {
        formats::needs(&self.options)
    }

    async fn prepare(self: Arc<Self>, picture: Arc<RequestPicture>, outcome: Outcome) -> Result<Answer> {
        let found = Arc::clone(&outcome.segmentation);
        let file_bytes = outcome.file.bytes().len();
        let Written { report, file, timings, permit } =
            self.service.tools.write(outcome, &self.options, picture.file_id.clone()).await?;

        let overlay_url = match file {
            Some(ResultFile { contents: Contents::Document(Document { media_type, bytes }), .. }) => {
                return Ok(Answer {
                    media_type,
                    body: permit.attach(bytes),
                    timings,
                    warnings: found.warnings.clone(),
                });
            }
            Some(pair) => self.store(pair, &picture, file_bytes, &permit).await?,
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
