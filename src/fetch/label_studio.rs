//! Fetches a task's picture from the Label Studio that the operator has named. Its token goes nowhere else.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_URL_SAFE, Engine};
use reqwest::header::HeaderValue;
use seggate_vision::error::{Code, Result};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use url::Url;

use super::downloads::{Credential, Downloads};
use super::url_rules::UrlRules;

/// Whoever sends a task chooses its path, so the token opens only these folders, and not the rest of the API.
const PICTURE_FOLDERS: [&str; 2] = ["data/", "storage-data/"];
const BUCKET_SCHEMES: [&str; 3] = ["s3://", "gs://", "azure-blob://"];
/// The token that a personal one is exchanged for lasts five minutes.
const ACCESS_LIFE: Duration = Duration::from_secs(200);

pub struct LabelStudioFiles {
    /// Label Studio's base URL, which ends with a slash.
    address: Option<Url>,
    token: Option<String>,
    /// A client that may reach Label Studio, and whatever `url=` may, such as a bucket that Label Studio redirects to.
    downloads: Downloads,
    /// The access token that the personal token was last exchanged for, and when.
    access: Mutex<Option<(String, Instant)>>,
}

impl LabelStudioFiles {
    pub fn new(
        mut address: Option<Url>,
        token: Option<&str>,
        mut rules: UrlRules,
        timeout: Duration,
    ) -> anyhow::Result<Self> {
        if let Some(address) = &mut address {
            let place =
                address.host().zip(address.port_or_known_default()).context("it must be like http://host:8080")?;
            rules.hosts.push(format!("{}:{}", place.0, place.1).parse().map_err(anyhow::Error::msg)?);
            address.set_path(&format!("{}/", address.path().trim_end_matches('/')));
        }
        let token = token.map(str::trim).filter(|token| !token.is_empty());
        ensure!(
            token.is_none_or(|token| token.bytes().all(|byte| byte.is_ascii_graphic())),
            "its token has spaces in it"
        );
        Ok(Self {
            address,
            token: token.map(Into::into),
            downloads: Downloads::new(rules, timeout)?,
            access: Mutex::default(),
        })
    }

    /// The URL at which Label Studio serves a task's `picture`; `None` if the picture is hosted elsewhere.
    pub fn locate(&self, task_id: u64, picture: &str) -> Result<Option<Url>> {
        let is_in_bucket = BUCKET_SCHEMES.iter().any(|scheme| picture.starts_with(scheme));
        let Some(address) = &self.address else {
            let why = "the picture is Label Studio's own; give seggate --label-studio-url and --label-studio-token";
            return if is_in_bucket || picture.starts_with('/') {
                Err(Code::UrlNotAllowed.because(why))
            } else {
                Ok(None)
            };
        };
        if is_in_bucket {
            return Ok(address
                .join(&format!("tasks/{task_id}/presign/?fileuri={}", BASE64_URL_SAFE.encode(picture)))
                .ok());
        }
        // A path may or may not begin with the address's own.
        let below = picture.strip_prefix(address.path()).or(picture.strip_prefix('/')).unwrap_or(picture);
        let is_picture = |url: &Url| {
            let path = url.path().strip_prefix(address.path()).filter(|_| url.origin() == address.origin());
            // A proxy would resolve the dots after decoding the slashes.
            let is_plain = |path: &&str| !path.to_ascii_lowercase().contains("%2f");
            path.filter(is_plain).is_some_and(|path| PICTURE_FOLDERS.iter().any(|folder| path.starts_with(folder)))
        };
        Ok(address.join(below).ok().filter(is_picture))
    }

    /// `url` is from [`Self::locate`]. `admit` is as in [`Downloads::fetch`].
    pub async fn fetch(&self, url: Url, admit: impl FnMut(u64) -> Result<()>) -> Result<Vec<u8>> {
        let credential = self.authorization().await?.map(|header| Credential { origin: url.origin(), header });
        self.downloads.fetch(url, credential.as_ref(), admit).await.map_err(|mut error| {
            if error.message.ends_with("401 Unauthorized") {
                error.message += "; give a personal access token as --label-studio-token";
            }
            error
        })
    }

    async fn authorization(&self) -> Result<Option<HeaderValue>> {
        let Some((address, token)) = self.address.as_ref().zip(self.token.as_ref()) else { return Ok(None) };
        // A personal token is a JWT, which has dots. A legacy token is hexadecimal.
        let text = if token.contains('.') {
            format!("Bearer {}", self.access(address, token).await?)
        } else {
            format!("Token {token}")
        };
        Ok(HeaderValue::from_str(&text).ok())
    }

    async fn access(&self, address: &Url, personal: &str) -> Result<String> {
        let mut known = self.access.lock().await;
        if let Some((access, _)) = known.as_ref().filter(|(_, since)| since.elapsed() < ACCESS_LIFE) {
            return Ok(access.clone());
        }
        let url = address.join("api/token/refresh").map_err(|why| Code::Internal.because(why.to_string()))?;
        let (status, body) = self.downloads.post(url, json!({"refresh": personal}).to_string()).await?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let refused = || Code::UrlFailed.because(format!("Label Studio answered {status} to --label-studio-token"));
        let access = answer["access"].as_str().ok_or_else(refused)?;
        *known = Some((access.into(), Instant::now()));
        Ok(access.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_pictures_at_the_operators_address_are_label_studios() {
        seggate_engine::backend::install_tls_provider();
        let address = "http://studio.example:8080/ls".parse().ok();
        let files = LabelStudioFiles::new(address, None, UrlRules::default(), Duration::ZERO).unwrap();
        let locate = |picture: &str| files.locate(7, picture).unwrap().map(String::from);
        for picture in
            ["/data/upload/1/a.jpg", "/ls/data/upload/1/a.jpg", "http://studio.example:8080/ls/data/upload/1/a.jpg"]
        {
            assert_eq!(locate(picture).unwrap(), "http://studio.example:8080/ls/data/upload/1/a.jpg");
        }
        assert_eq!(locate("s3://b/a").unwrap(), "http://studio.example:8080/ls/tasks/7/presign/?fileuri=czM6Ly9iL2E=");
        for picture in [
            "/api/users",
            "/data/../api/users",
            "/data/%2e%2e/api/users",
            "/data/..%2Fapi/users",
            "///other.example/ls/data/a.jpg",
            "http://studio.example:81/ls/data/a.jpg",
            "http://studio.example:8080@other.example/ls/data/a.jpg",
        ] {
            assert_eq!(locate(picture), None, "{picture}");
        }
    }
}
