//! The http(s) addresses among a run's paths. Each is fetched to a temporary file when its turn comes.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use futures_util::stream::{self, BoxStream, StreamExt};
use percent_encoding::percent_decode_str;
use seggate_vision::digest::sha256;
use seggate_vision::error::{Code, Result};
use url::Url;

use crate::fetch::{Downloads, UrlRules, parse_url, shown};
use crate::storage::{Download, FoundFile, Location, RelativePath, Spooled};
use crate::video::StreamAddress;

/// A download fails once 64 KiB take so long.
const PATIENCE: Duration = Duration::from_secs(60);
const DOWNLOADS_AT_ONCE: usize = 4;
const MAX_BYTES: u64 = 256 << 30;
/// An address with one of these extensions may be a camera's, which only an extra request can tell.
const STREAM_EXTENSIONS: [&str; 4] = ["", "cgi", "mjpeg", "mjpg"];
/// A longer list of such addresses is taken to name files, so that the work need not wait for a request to each.
const MAX_POSSIBLE_STREAMS: usize = 64;

pub struct Addresses {
    urls: Vec<Url>,
    /// Whether each one's file name is enough to tell its results from all others.
    has_own_names: bool,
    downloads: Downloads,
}

impl Addresses {
    /// Takes them out of `paths`.
    pub fn take(paths: &mut Vec<PathBuf>) -> anyhow::Result<Self> {
        let is_address = |path: &mut PathBuf| {
            ["http://", "https://"].iter().any(|scheme| path.to_string_lossy().starts_with(scheme))
        };
        let urls = paths
            .extract_if(.., is_address)
            .map(|path| parse_url(&path.to_string_lossy()))
            .collect::<Result<Vec<Url>>>()?;
        let stems: HashSet<PathBuf> = urls.iter().map(|url| file_name(url).with_extension("")).collect();
        // The user has named these hosts. A redirect may lead to any other that is public.
        let hosts = urls.iter().filter_map(|url| url.host_str()?.parse().ok()).collect();
        let downloads = Downloads::new(UrlRules { hosts, public: !urls.is_empty() }, PATIENCE)?;
        Ok(Self { has_own_names: paths.is_empty() && stems.len() == urls.len(), urls, downloads })
    }

    /// Takes out the addresses that answer with an MJPEG stream.
    pub async fn take_streams(&mut self) -> Result<Vec<StreamAddress>> {
        let may_be_stream = |url: &&Url| {
            let extension = file_name(url).extension().unwrap_or_default().to_ascii_lowercase();
            STREAM_EXTENSIONS.iter().any(|possible| extension == *possible)
        };
        let possible: Vec<&Url> = self.urls.iter().filter(may_be_stream).collect();
        if possible.len() > MAX_POSSIBLE_STREAMS {
            return Ok(Vec::new());
        }
        let if_stream = async |url: &Url| self.downloads.is_mjpeg_stream(url.clone()).await.then(|| url.clone());
        let streams = join_all(possible.into_iter().map(if_stream)).await;
        let streams: Vec<Url> = streams.into_iter().flatten().collect();
        self.urls.retain(|url| !streams.contains(url));
        streams.iter().map(|url| StreamAddress::for_camera(url.as_str())).collect()
    }

    pub fn len(&self) -> usize {
        self.urls.len()
    }

    /// Several are fetched at once, ahead of their turn. One that is not `is_own` is not fetched.
    pub fn files(
        &self,
        is_own: impl Fn(&FoundFile) -> bool + Copy + Send + Sync + 'static,
    ) -> BoxStream<'_, FoundFile> {
        let files: Vec<_> = self.urls.iter().map(|url| self.file(url, is_own).boxed()).collect();
        stream::iter(files).buffered(DOWNLOADS_AT_ONCE).boxed()
    }

    async fn file(&self, url: &Url, is_own: impl Fn(&FoundFile) -> bool) -> FoundFile {
        let mut found = FoundFile::new(Location::on_disk(""), self.name(url).map_err(io::Error::other), true);
        let mut copy = None;
        if is_own(&found) {
            match self.fetch(url).await {
                Ok(fetched) => found.location = Location::on_disk(copy.insert(fetched).path()),
                Err(why) => found.name = Err(io::Error::other(why)),
            }
        }
        FoundFile { download: Some(Arc::new(Download { address: shown(url), _copy: copy })), ..found }
    }

    async fn fetch(&self, url: &Url) -> Result<Spooled> {
        let too_long =
            || Code::BodyTooLarge.because(format!("the download is over the limit of {} GiB", MAX_BYTES >> 30));
        self.downloads
            .fetch_to_disk(url.clone(), |length| if length > MAX_BYTES { Err(too_long()) } else { Ok(()) })
            .await
    }

    fn name(&self, url: &Url) -> Result<RelativePath> {
        let folder =
            (!self.has_own_names).then(|| format!("{:.8}", sha256(url.as_str().as_bytes()).unwrap_or_default()));
        RelativePath::new(Path::new(&folder.unwrap_or_default()).join(file_name(url)))
    }
}

fn file_name(url: &Url) -> PathBuf {
    let path = percent_decode_str(url.path()).decode_utf8_lossy();
    Path::new(&*path).file_name().unwrap_or("download".as_ref()).into()
}
