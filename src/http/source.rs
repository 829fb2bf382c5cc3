//! A picture that a request carries or names.

use actix_web::web::Data;
use bytes::Bytes;
use seggate_engine::pipeline::{Input, Source};
use seggate_vision::error::{Result, unreadable};
use seggate_vision::geo::Sidecars;
use tokio::time::Instant;
use url::Url;

use super::body::base64;
use super::service::Service;
use crate::fetch::{parse_url, shown};
use crate::storage::RelativePath;

pub struct RequestPicture {
    pub service: Data<Service>,
    /// Its name as the client knows it.
    pub file_id: String,
    /// One picture of a request may be bad while the others are good.
    pub origin: Result<Origin>,
}

#[derive(Clone)]
pub enum Origin {
    Upload(Bytes),
    /// The file as base64, or as a data URL.
    Base64(Bytes),
    /// A file under the inputs folder.
    Input(RelativePath),
    /// It is fetched by the rules for `url=`.
    Url(Url),
    /// It is fetched with the operator's token.
    LabelStudio(Url),
}

impl RequestPicture {
    pub fn at_url(service: Data<Service>, url: &str) -> Self {
        let url = parse_url(url);
        Self { service, file_id: url.as_ref().map(shown).unwrap_or_default(), origin: url.map(Origin::Url) }
    }

    /// Its place under the inputs folder, if it is from there.
    pub fn input(&self) -> Option<RelativePath> {
        if let Ok(Origin::Input(name)) = &self.origin { Some(name.clone()) } else { None }
    }
}

impl Source for RequestPicture {
    /// Clients' names for their files stay out of the log.
    fn name(&self) -> String {
        "a picture".into()
    }

    async fn open(&self) -> Result<Input> {
        let Service { segmenter, downloads, label_studio, folders, store_waits, .. } = &**self.service;
        let mut intake = segmenter.intake();
        let count = |length| intake.grow_to(length);
        let fetched = match self.origin.clone()? {
            Origin::Url(url) => downloads.fetch(url, None, count).await?,
            Origin::LabelStudio(url) => label_studio.fetch(url, count).await?,
            Origin::Upload(file) => return Ok(Input::Bytes(file)),
            Origin::Base64(text) => {
                return segmenter.on_worker(move || Ok(Input::Bytes(base64::picture(&text)?.into()))).await;
            }
            Origin::Input(name) => {
                let deadline = Instant::now() + segmenter.limits.deadline;
                return store_waits.wait(0, deadline, folders.inputs.open(&name)).await.map(Input::File);
            }
        };
        Ok(Input::Bytes(intake.finish(fetched)))
    }

    async fn sidecars(&self) -> Result<Sidecars> {
        let Some(name) = self.input() else { return Ok(Sidecars::default()) };
        self.service.folders.inputs.location_of(&name).sidecars().await.map_err(unreadable)
    }
}
