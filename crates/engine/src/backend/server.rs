//! From a model server's settings and their files to a connection.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use seggate_vision::setting::Setting;
use seggate_vision::text::read_text;

use super::connection::{Address, Connection, Peer, Protocol, Purpose, Tls, Token};
use super::grpc::Grpc;
use super::interface::Backend;
use super::replicas::{Balancer, Discovery};
use super::rest::Rest;
use super::torchserve::TorchServe;

/// Where a model server is, and how to be let in. Errors name these fields with `backend_` in front.
///
/// The type has no `Debug`, so that the token cannot reach a log.
#[derive(Clone, PartialEq)]
pub struct ServerSettings {
    /// One URL for each replica, or for each DNS name that stands for several.
    pub urls: Vec<String>,
    /// How long the server may stay silent before it counts as hung; 3 seconds by default.
    pub timeout: Duration,
    /// A bearer token.
    pub token: Option<String>,
    /// A file with the bearer token, which is read again every second.
    pub token_file: Option<PathBuf>,
    /// The authorities to trust in place of the system's, as PEM.
    pub ca: Option<PathBuf>,
    /// A client certificate, as PEM.
    pub cert: Option<PathBuf>,
    /// The client certificate's key, if it is in another file.
    pub key: Option<PathBuf>,
    /// The Host header or authority to send, for an ingress that routes by it.
    pub host: Option<String>,
    /// The name that the server's certificate must have, if not the one in its URL.
    pub tls_name: Option<String>,
    /// Whether tensors pass through shared memory, to a Triton on this host.
    pub shared_memory: bool,
}

impl Default for ServerSettings {
    fn default() -> Self {
        Self {
            urls: Vec::new(),
            timeout: Duration::from_secs(3),
            token: None,
            token_file: None,
            ca: None,
            cert: None,
            key: None,
            host: None,
            tls_name: None,
            shared_memory: false,
        }
    }
}

/// Gives rustls its cryptography, which every HTTP client needs first. A provider that the program has installed stays.
pub fn install_tls_provider() {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but it builds with any C compiler")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

#[derive(Clone)]
pub struct ConnectedServer {
    /// The protocol's name, for people.
    pub protocol: String,
    pub backend: Arc<dyn Backend>,
}

impl ServerSettings {
    /// The server need not be running yet.
    pub async fn connect(&self, purpose: Purpose) -> anyhow::Result<ConnectedServer> {
        let addresses = self.urls.iter().map(|url| url.parse()).collect::<anyhow::Result<Vec<Address>>>()?;
        let protocol = addresses.first().context("a backend needs an address")?.protocol;
        ensure!(addresses.iter().all(|address| address.protocol == protocol), "replicas must speak one protocol");
        ensure!(
            !self.shared_memory || protocol == Protocol::Grpc,
            "{} needs a grpc:// backend",
            Setting("shared_memory")
        );
        let has_certificates = self.ca.is_some() || self.cert.is_some() || self.tls_name.is_some();
        ensure!(
            !has_certificates || addresses.iter().all(|address| address.is_tls),
            "certificates need a grpcs://, https:// or torchserves:// backend"
        );
        let is_authority =
            |host: &String| !host.contains(['/', '@']) && url::Url::parse(&format!("http://{host}")).is_ok();
        ensure!(self.host.iter().all(is_authority), "{} is like model.example.com", Setting("backend_host"));
        let connection = Arc::new(Connection {
            timeout: self.timeout,
            tls: self.tls()?,
            token: self.token()?,
            host: self.host.clone(),
            purpose,
            shared_memory: self.shared_memory,
        });
        for address in &addresses {
            // Bad certificates show now, even if the name has no address yet. Nothing is connected to.
            let socket = ([127, 0, 0, 1], address.port).into();
            let trial = client(Peer { address: address.clone(), socket, connection: Arc::clone(&connection) });
            trial.with_context(|| format!("cannot set up the connection to {address}"))?;
        }
        let backend = Arc::new(Balancer::new(Discovery::start(addresses, connection, client).await));
        Ok(ConnectedServer { protocol: protocol.to_string(), backend })
    }

    fn tls(&self) -> anyhow::Result<Tls> {
        let pem = |path: &Path, setting: Setting, block: &str| {
            let text = read_text(path).with_context(|| format!("cannot read {} ({setting})", path.display()))?;
            ensure!(
                text.contains(&format!("{block}-----")),
                "{} holds no {block} in PEM form ({setting})",
                path.display()
            );
            Ok(text)
        };
        ensure!(
            self.key.is_none() || self.cert.is_some(),
            "{} needs {}",
            Setting("backend_key"),
            Setting("backend_cert")
        );
        let identity = |cert: &Path| {
            let chain = pem(cert, Setting("backend_cert"), "CERTIFICATE")?;
            let key = pem(self.key.as_deref().unwrap_or(cert), Setting("backend_key"), "PRIVATE KEY")?;
            anyhow::Ok(if chain == key { chain } else { format!("{chain}\n{key}") })
        };
        if let Some(name) = &self.tls_name {
            ensure!(
                matches!(url::Host::parse(name), Ok(url::Host::Domain(_))),
                "{} is a DNS name",
                Setting("backend_tls_name")
            );
        }
        Ok(Tls {
            ca: self.ca.as_deref().map(|ca| pem(ca, Setting("backend_ca"), "CERTIFICATE")).transpose()?,
            identity: self.cert.as_deref().map(identity).transpose()?,
            name: self.tls_name.clone(),
        })
    }

    fn token(&self) -> anyhow::Result<Option<Arc<Token>>> {
        let Some(path) = &self.token_file else { return self.token.as_deref().map(Token::new).transpose() };
        let token = Token::from_file(path.clone());
        token.map(Some).with_context(|| format!("cannot read {} ({})", path.display(), Setting("backend_token_file")))
    }
}

/// The client for one replica, in the protocol of its address.
fn client(peer: Peer) -> anyhow::Result<Arc<dyn Backend>> {
    Ok(match peer.address.protocol {
        Protocol::Grpc => Arc::new(Grpc::new(peer)?),
        Protocol::Rest => Arc::new(Rest::new(peer)?),
        Protocol::TorchServe => Arc::new(TorchServe::new(peer)?),
    })
}
