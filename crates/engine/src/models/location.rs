//! Where an ONNX file comes from: a path, a URL or an official name. Downloads are kept in the user's cache folder.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256};
use url::Url;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);
const OFFICIAL_FOLDER: &str = "https://github.com/ultralytics/assets/releases/download/v8.4.0/";
/// Each name with its file's SHA-256.
const OFFICIAL: [(&str, &str); 2] = [
    ("yolo11n-seg", "0bc32bc92e985b881141ef9bd2216e2a746f70519d0d24da9fc85decc4428cf4"),
    ("yolo26n-seg", "711e0ef837c677ae4006f65fe503a62a6b0529979f4828ed50b674a7482b7d2e"),
];
const LICENCE: &str =
    "is Ultralytics' model, under AGPL-3.0 or their paid licence: https://www.ultralytics.com/license";
/// Protobuf's own limit, and so ONNX's.
const MAX_BYTES: u64 = 2 << 30;
const STALL_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub enum ModelLocation {
    Path(PathBuf),
    Download { url: Url, sha256: Option<String>, is_official: bool },
}

impl ModelLocation {
    /// A path counts from `folder`, and a file that is there wins over an official name.
    /// A URL may end in `#sha256=HEX`.
    pub fn new(text: &str, folder: &Path, mirror: Option<&Url>) -> anyhow::Result<Self> {
        let path = folder.join(text);
        let official = OFFICIAL.iter().find(|(name, _)| *name == text.trim_end_matches(".onnx") && !path.is_file());
        if let Some((name, sha256)) = official {
            let folder = mirror.map_or(OFFICIAL_FOLDER, Url::as_str).trim_end_matches('/');
            let url = Url::parse(&format!("{folder}/{name}.onnx"))?;
            return Ok(Self::Download { url, sha256: Some((*sha256).into()), is_official: true });
        }
        let Some(mut url) = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
            return Ok(Self::Path(path));
        };
        let pin = |fragment: &str| {
            let sha256 =
                fragment.strip_prefix("sha256=").filter(|hex| hex::decode(hex).is_ok_and(|sum| sum.len() == 32));
            sha256.map(str::to_lowercase).context("a model's URL may end only in #sha256= and 64 hexadecimal digits")
        };
        let sha256 = url.fragment().map(pin).transpose()?;
        url.set_fragment(None);
        Ok(Self::Download { url, sha256, is_official: false })
    }

    /// The file's stem.
    pub fn name(&self) -> String {
        let path = match self {
            Self::Path(path) => path.clone(),
            Self::Download { url, .. } => percent_decode_str(url.path()).decode_utf8_lossy().as_ref().into(),
        };
        path.file_stem().map_or("model".into(), |stem| stem.to_string_lossy().into_owned())
    }

    pub async fn fetch(&self) -> anyhow::Result<PathBuf> {
        let (url, sha256) = match self {
            Self::Path(path) => return Ok(path.clone()),
            Self::Download { url, sha256, is_official } => {
                if *is_official {
                    tracing::info!("{} {LICENCE}", self.name());
                }
                (url, sha256.as_deref())
            }
        };
        // A pinned file is the same wherever it came from, however its URL was signed.
        let key = sha256.map_or_else(|| hex::encode(Sha256::digest(url.as_str())), str::to_owned);
        let cache = dirs::cache_dir().context("there is no cache folder; set XDG_CACHE_HOME")?.join("seggate/models");
        let path = cache.join(format!("{key}.onnx"));
        let is_whole = |sha256| std::fs::read(&path).is_ok_and(|file| hex::encode(Sha256::digest(file)) == sha256);
        if !sha256.map_or_else(|| path.is_file(), is_whole) {
            // The rest of a URL may be a secret.
            let origin = url.origin().ascii_serialization();
            tracing::info!("downloading {} from {origin} to {}", self.name(), path.display());
            download(url, sha256, &path).await.with_context(|| format!("cannot download it from {origin}"))?;
        }
        Ok(path)
    }
}

/// The file appears whole and checked, or not at all.
async fn download(url: &Url, sha256: Option<&str>, path: &Path) -> anyhow::Result<()> {
    let folder = path.parent().context("the cache has no folder")?;
    // The download has no name while it arrives, so a run that is killed leaves nothing behind.
    let draft = std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
    let mut draft = draft.with_context(|| format!("{} cannot be written to", path.display()))?;
    let client = reqwest::Client::builder().connect_timeout(STALL_TIMEOUT).read_timeout(STALL_TIMEOUT).build()?;
    let response = client.get(url.clone()).send().await.and_then(reqwest::Response::error_for_status);
    let mut response = response.map_err(reqwest::Error::without_url)?;
    let is_page = response.headers().get("content-type").is_some_and(|name| name.as_bytes().starts_with(b"text/html"));
    ensure!(!is_page, "that is a web page; give the address of the file itself");

    let of_total = response.content_length().map(|bytes| format!(" of {}", bytes >> 20)).unwrap_or_default();
    let (mut received, mut told_at) = (0, Instant::now());
    let mut sum = Sha256::new();
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        received += chunk.len() as u64;
        if told_at.elapsed() > PROGRESS_INTERVAL {
            tracing::info!("{}{of_total} MiB of the model have arrived", received >> 20);
            told_at = Instant::now();
        }
        ensure!(received <= MAX_BYTES, "it is over 2 GiB, the most that an ONNX file can hold");
        sum.update(&chunk);
        draft.write_all(&chunk)?;
    }
    let found = hex::encode(sum.finalize());
    ensure!(sha256.is_none_or(|pinned| pinned == found), "its SHA-256 is {found}, not {}", sha256.unwrap_or_default());
    let mut named = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    draft.rewind()?;
    std::io::copy(&mut draft, named.as_file_mut())?;
    named.persist(path)?;
    Ok(())
}
