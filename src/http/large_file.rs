//! A video or a raster that a request carries or names. It may be gigabytes long, so it is never in memory.

use std::sync::Arc;

use actix_web::{HttpRequest, web};
use seggate_engine::options::Options;
use seggate_engine::pipeline::Reservation;
use seggate_vision::error::{Code, Result};
use tokio::time::Instant;
use url::Url;

use super::body::large_upload::{self, LargeUpload, admit};
use super::query::{Pairs, query, take};
use super::service::Service;
use crate::fetch::{parse_url, shown};
use crate::runs::jobs::Input;
use crate::runs::{FileKind, SourceFile, check_kind};
use crate::storage::{Location, RelativePath, Spooled, answered_by};

const GIVE_A_FILE: &str = "give a file_id or a url, or POST the file; with curl, use -F file=@clip.mp4";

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
    Stored(Location),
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
        service.segmenter.catalog.options(query(request).into_iter().filter(is_option).collect())?;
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
        let upload = upload.filter(|(_, copy)| !copy.equals(b"") || (file_id.is_none() && url.is_none()));
        match (upload, file_id, url) {
            (Some((file_id, copy)), None, None) => Ok(Self { file_id, input: None, place: Place::Copy(copy), disk }),
            (None, Some(file_id), None) => {
                let (name, inputs) = (RelativePath::new(&file_id)?, &service.folders.inputs);
                inputs.open(&name).await?;
                Ok(Self { file_id, place: Place::Stored(inputs.location_of(&name)), input: Some(name), disk })
            }
            (None, None, Some(url)) => {
                let url = parse_url(&url)?;
                service.downloads.check(&url)?;
                Ok(Self { file_id: shown(&url), input: None, place: Place::Url(url), disk })
            }
            (None, None, None) => Err(Code::BadOption.because(GIVE_A_FILE)),
            _ => Err(Code::BadOption.because("give only one of a file, a file_id and a url")),
        }
    }

    /// Fails if a file of its kind cannot be run with these options. An address is not fetched to find that out.
    pub async fn check_kind(&self, options: &Options, service: &Service) -> Result<()> {
        let location = match &self.place {
            Place::Copy(copy) => &Location::on_disk(copy.path()),
            Place::Stored(location) => location,
            Place::Url(_) => return Ok(()),
        };
        let deadline = Instant::now() + service.segmenter.limits.deadline;
        answered_by(deadline, check_kind(location, options, &service.tools.ffmpeg)).await
    }

    /// The file's name and source for a job's order, and the upload with its room in the temporary folder.
    /// An empty upload is refused here, since its job could only fail.
    pub fn into_parts(self) -> Result<((String, Input), Option<Spooled>, Reservation)> {
        let (input, upload) = match self.place {
            Place::Copy(copy) if copy.equals(b"") => {
                return Err(Code::BadOption.because(format!("the upload is empty; {GIVE_A_FILE}")));
            }
            Place::Copy(copy) => (Input::Upload, Some(copy)),
            Place::Stored(_) => (Input::FileId, None),
            Place::Url(url) => (Input::Url(url.into()), None),
        };
        Ok(((self.file_id, input), upload, self.disk))
    }

    /// An address is fetched for this.
    pub async fn into_video(self, service: Arc<Service>) -> Result<SourceFile> {
        let Self { file_id, place, mut disk, .. } = self;
        let of_copy = |copy: Spooled| (Location::on_disk(copy.path()), Some(copy));
        let (location, copy) = match place {
            Place::Stored(location) => (location, None),
            Place::Copy(copy) => of_copy(copy),
            Place::Url(url) => {
                of_copy(service.downloads.fetch_to_disk(url, |length| admit(length, &service, &mut disk)).await?)
            }
        };
        let admit_copy = Box::new(move |length| admit(length, &service, &mut disk));
        Ok(SourceFile { file_id, location, kind: Some(FileKind::Video), copy, admit_copy })
    }
}
