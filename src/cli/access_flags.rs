//! The flags that say who may call the server, and what it may fetch.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args;
use clap::builder::BoolishValueParser;
use seggate_vision::text::{lines, read_text};
use url::Url;

use super::seconds::seconds;
use crate::fetch::{AllowedHost, Downloads, LabelStudioFiles, UrlRules};
use crate::http::Access;

#[derive(Args)]
#[command(next_help_heading = "Access")]
pub struct AccessFlags {
    /// API keys, separated by commas. Use the variable or a file: other users can read a command line
    #[arg(long, env = "SEGGATE_API_KEYS", value_name = "KEYS", hide_env_values = true)]
    api_keys: Option<String>,

    /// A file with an API key on each line; lines that start with # are comments
    #[arg(long, env = "SEGGATE_API_KEYS_FILE", value_name = "FILE")]
    api_keys_file: Option<PathBuf>,

    /// A site whose pages may call the server, such as https://app.example, or *. Repeat it for more
    #[arg(long, env = "SEGGATE_CORS_ORIGIN", value_name = "ORIGIN", value_delimiter = ',', value_parser = origin)]
    cors_origin: Vec<String>,

    /// A host that url= may fetch from, even on a private network. Repeat it for more
    #[arg(long, env = "SEGGATE_ALLOW_URL_HOST", value_name = "HOST[:PORT]", value_delimiter = ',')]
    allow_url_host: Vec<AllowedHost>,

    /// Let url= fetch from any public address
    #[arg(long, env = "SEGGATE_ALLOW_PUBLIC_URLS", value_parser = BoolishValueParser::new())]
    allow_public_urls: bool,

    /// How long such a download may take
    #[arg(long, env = "SEGGATE_URL_TIMEOUT", value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    url_timeout: Duration,

    /// Label Studio's address as this machine reaches it, to fetch the pictures that were uploaded there
    #[arg(long, env = "SEGGATE_LABEL_STUDIO_URL", value_name = "URL")]
    label_studio_url: Option<Url>,

    /// A personal access token or legacy token for that address. Use the variable: other users can read a command line
    #[arg(
        long,
        env = "SEGGATE_LABEL_STUDIO_TOKEN",
        value_name = "TOKEN",
        hide_env_values = true,
        requires = "label_studio_url"
    )]
    label_studio_token: Option<String>,

    /// Stand in for CVAT's nuclio dashboard. CVAT sends no key, so this cannot be used together with API keys
    #[arg(long, env = "SEGGATE_CVAT", value_parser = BoolishValueParser::new())]
    cvat: bool,
}

impl AccessFlags {
    pub fn access(&self) -> anyhow::Result<Access> {
        let file = self.api_keys_file.as_deref().map(read_text).transpose().context("cannot read --api-keys-file")?;
        let from_file = file.iter().flat_map(|text| lines(text)).filter(|line| !line.starts_with('#'));
        let listed = self.api_keys.iter().flat_map(|keys| keys.split(','));
        let keys: Vec<String> =
            listed.chain(from_file).map(str::trim).filter(|key| !key.is_empty()).map(Into::into).collect();
        // An empty secret must not leave the server open.
        let asked = self.api_keys.is_some() || file.is_some();
        ensure!(!asked || !keys.is_empty(), "--api-keys or --api-keys-file is set, but gives no key");
        let sendable = |key: &String| key.bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(keys.iter().all(sendable), "an API key must be ASCII with no spaces, alone on its line");
        ensure!(
            !self.cvat || keys.is_empty(),
            "--cvat cannot be used with API keys: CVAT sends none, so its routes would let anybody in. \
             Run a second seggate for CVAT, at an address that only CVAT can reach"
        );
        Ok(Access { keys, origins: self.cors_origin.clone(), cvat: self.cvat })
    }

    pub fn downloads(&self) -> anyhow::Result<Downloads> {
        Downloads::new(self.url_rules(), self.url_timeout).context("cannot set up downloads for url=")
    }

    pub fn label_studio(&self) -> anyhow::Result<LabelStudioFiles> {
        let (address, token) = (self.label_studio_url.clone(), self.label_studio_token.as_deref());
        LabelStudioFiles::new(address, token, self.url_rules(), self.url_timeout)
            .context("cannot use --label-studio-url")
    }

    fn url_rules(&self) -> UrlRules {
        UrlRules { hosts: self.allow_url_host.clone(), public: self.allow_public_urls }
    }
}

/// As browsers write it: in lower case, with no path and no default port.
fn origin(text: &str) -> Result<String, &'static str> {
    match Url::parse(text).map(|url| url.origin()) {
        _ if text.trim() == "*" => Ok("*".into()),
        Ok(origin) if origin.is_tuple() => Ok(origin.ascii_serialization()),
        _ => Err("expected an origin such as https://app.example, or *"),
    }
}
