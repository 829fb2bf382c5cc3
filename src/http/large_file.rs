//! A video or a raster that a request carries or names. It may be gigabytes long, so it is never in memory.

use std::path::{Path, PathBuf};

use actix_web::{HttpRequest, web};
use tokio::task::spawn_blocking;
use url::Url;

use super::body::large_upload::{self, LargeUpload, admit};
use super::query::{Pairs, query, take};
use super::service::Service;
use crate::error::{Code, Result};
use crate::fetch::{parse_url, shown};
use crate::pipeline::Reservation;
use crate::storage::{RelativePath, Spooled};

pub struct LargeFile {
    /// Its name as the client knows it.
    pub file_id: String,
    /// Its place under the inputs folder, if it is from there.
    pub input: Option<RelativePath>,
    place: Place,
    /// Its room in the temporary folder.
    disk: Reservation,
}

enum Place {
    Copy(Spooled),
    /// On a disk, or in a bucket.
    Stored(PathBuf),
    Url(Url),
}

impl LargeFile {
    /// The file that `file_id` or `url` names. Those are taken out of `pairs`.
    pub async fn named(pairs: &mut Pairs, service: &Service) -> Result<Self> {
        Self::new(None, service.video_spool.empty_reservation(), pairs, service).await
    }

    /// The file that a POST carries or names, and the options beside it.
    pub async fn posted(request: &HttpRequest, body: web::Payload, service: &Service) -> Result<(Self, Pairs)> {
        // A mistake in the query is told before gigabytes are sent.
        let is_option = |(name, _): &(String, String)| name != "file_id" && name != "url";
        service.pipeline.catalog.options(query(request).into_iter().filter(is_option).collect())?;
        let mut disk = service.video_spool.empty_reservation();
        let LargeUpload { file, fields } = large_upload::read(request, body, service, &mut disk).await?;
        let mut pairs = [query(request), fields].concat();
        Ok((Self::new(file, disk, &mut pairs, service).await?, pairs))
    }

    async fn new(
        upload: Option<(String, Spooled)>,
        disk: Reservation,
        pairs: &mut Pairs,
        service: &Service,
    ) -> Result<Self> {
        let mut given = |name| take(pairs, name).map(|value| value.filter(|value| !value.is_empty()));
        let (file_id, url) = (given("file_id")?, given("url")?);
        // A form sends an empty file for a field that was left blank, and a POST with no body is one too.
        let is_blank = |(_, copy): &(String, Spooled)| copy.path().metadata().is_ok_and(|file| file.len() == 0);
        let upload = upload.filter(|upload| !is_blank(upload) || (file_id.is_none() && url.is_none()));
        match (upload, file_id, url) {
            (Some((file_id, copy)), None, None) => Ok(Self { file_id, input: None, place: Place::Copy(copy), disk }),
            (None, Some(file_id), None) => {
                let (name, inputs) = (RelativePath::new(&file_id)?, service.folders.inputs.clone());
                let input = Some(name.clone());
                Ok(Self {
                    file_id,
                    input,
                    place: Place::Stored(spawn_blocking(move || inputs.locate(&name)).await??),
                    disk,
                })
            }
            (None, None, Some(url)) => {
                let url = parse_url(&url)?;
                service.downloads.check(&url)?;
                Ok(Self { file_id: shown(&url), input: None, place: Place::Url(url), disk })
            }
            (None, None, None) => {
                Err(Code::BadOption
                    .because("give a file_id or a url, or POST the file; with curl, use -F file=@clip.mp4"))
            }
            _ => Err(Code::BadOption.because("give only one of a file, a file_id and a url")),
        }
    }

    /// Its path on a disk or in a bucket. An address is fetched for that.
    pub async fn stored(&mut self, service: &Service) -> Result<&Path> {
        if let Place::Url(url) = &self.place {
            let copy =
                service.downloads.fetch_to_disk(url.clone(), |length| admit(length, service, &mut self.disk)).await?;
            self.place = Place::Copy(copy);
        }
        match &self.place {
            Place::Copy(copy) => Ok(copy.path()),
            Place::Stored(path) => Ok(path),
            Place::Url(_) => Err(Code::Internal.because("an address was not fetched; please report this")),
        }
    }

    /// Its path on a disk, for ffmpeg. An object is copied for that.
    pub async fn on_disk(&mut self, service: &Service) -> Result<&Path> {
        if let Place::Stored(path) = &self.place
            && let Some(copy) = Spooled::if_in_bucket(path, |length| admit(length, service, &mut self.disk)).await?
        {
            self.place = Place::Copy(copy);
        }
        self.stored(service).await
    }
}
