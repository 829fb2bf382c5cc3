//! From the operator's words and files about a model server to a connection.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use tokio::sync::watch;

use crate::backend::{Address, Connection, Protocol, Purpose, Replicas, Tls};
use crate::storage::read_text;

/// Kubernetes and TorchServe both replace their tokens while a client runs.
const TOKEN_REREAD_INTERVAL: Duration = Duration::from_secs(1);

/// The `--backend` flags. It has no `Debug`, so that the token cannot reach a log.
#[derive(Clone, Default, PartialEq)]
pub struct Server {
    /// One for each replica, or for each name that stands for several.
    pub urls: Vec<String>,
    pub timeout: Duration,
    pub token: Option<String>,
    pub token_file: Option<PathBuf>,
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub host: Option<String>,
    pub tls_name: Option<String>,
    pub shared_memory: bool,
}

impl Server {
    /// With the name of the protocol.
    pub(super) async fn connect(&self, purpose: Purpose) -> anyhow::Result<(String, Arc<Replicas>)> {
        let addresses = self.urls.iter().map(|url| url.parse()).collect::<anyhow::Result<Vec<Address>>>()?;
        let protocol = addresses.first().context("a backend needs an address")?.protocol;
        ensure!(addresses.iter().all(|address| address.protocol == protocol), "replicas must speak one protocol");
        ensure!(!self.shared_memory || protocol == Protocol::Grpc, "--shared-memory needs a grpc:// backend");
        let has_tls_flags = self.ca.is_some() || self.cert.is_some() || self.tls_name.is_some();
        ensure!(
            !has_tls_flags || addresses.iter().all(|address| address.is_tls),
            "certificates need a grpcs://, https:// or torchserves:// backend"
        );
        let is_authority =
            |host: &String| !host.contains(['/', '@']) && url::Url::parse(&format!("http://{host}")).is_ok();
        ensure!(self.host.iter().all(is_authority), "--backend-host is like model.example.com");
        let connection = Connection {
            timeout: self.timeout,
            tls: self.tls()?,
            token: self.token()?,
            host: self.host.clone(),
            purpose,
            shared_memory: self.shared_memory,
        };
        Ok((protocol.to_string(), Replicas::open(addresses, connection).await?))
    }

    fn tls(&self) -> anyhow::Result<Tls> {
        let pem = |path: &Path, flag: &str, block: &str| {
            let text = read_text(path).with_context(|| format!("cannot read {} ({flag})", path.display()))?;
            ensure!(
                text.contains(&format!("{block}-----")),
                "{} holds no {block} in PEM form ({flag})",
                path.display()
            );
            Ok(text)
        };
        ensure!(self.key.is_none() || self.cert.is_some(), "--backend-key needs --backend-cert");
        let identity = |cert: &Path| {
            let chain = pem(cert, "--backend-cert", "CERTIFICATE")?;
            let key = pem(self.key.as_deref().unwrap_or(cert), "--backend-key", "PRIVATE KEY")?;
            anyhow::Ok(if chain == key { chain } else { format!("{chain}\n{key}") })
        };
        if let Some(name) = &self.tls_name {
            ensure!(matches!(url::Host::parse(name), Ok(url::Host::Domain(_))), "--backend-tls-name is a DNS name");
        }
        Ok(Tls {
            ca: self.ca.as_deref().map(|ca| pem(ca, "--backend-ca", "CERTIFICATE")).transpose()?,
            identity: self.cert.as_deref().map(identity).transpose()?,
            name: self.tls_name.clone(),
        })
    }

    fn token(&self) -> anyhow::Result<Option<watch::Receiver<String>>> {
        let Some(path) = self.token_file.clone() else {
            return self.token.as_deref().map(|token| Ok(watch::channel(token_in(token)?).1)).transpose();
        };
        let about = format!("cannot read {} (--backend-token-file)", path.display());
        let read = move || token_in(&read_text(&path)?);
        let (sender, receiver) = watch::channel(read().context(about)?);
        std::thread::spawn(move || {
            // A file that is being replaced leaves the last token in use.
            while !sender.is_closed() {
                std::thread::sleep(TOKEN_REREAD_INTERVAL);
                _ = read().map(|token| sender.send_replace(token));
            }
        });
        Ok(Some(receiver))
    }
}

/// The token itself, or TorchServe's `key_file.json`.
fn token_in(text: &str) -> anyhow::Result<String> {
    let keys: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
    let token = keys["inference"]["key"].as_str().unwrap_or(text).trim().trim_start_matches("Bearer ");
    let is_sendable = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    ensure!(is_sendable, "a backend's token is one word of ASCII, or TorchServe's key_file.json");
    Ok(token.to_owned())
}
