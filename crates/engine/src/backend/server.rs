//! From the `--backend` flags and their files to a connection.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use seggate_vision::text::read_text;

use super::connection::{Address, Connection, Peer, Protocol, Purpose, Tls, Token};
use super::grpc::Grpc;
use super::interface::Backend;
use super::replicas::{Balancer, Discovery};
use super::rest::Rest;
use super::torchserve::TorchServe;

/// The `--backend` flags. It has no `Debug`, so that the token cannot reach a log.
#[derive(Clone, Default, PartialEq)]
pub struct ServerSettings {
    /// There is one URL for each replica, or for each name that stands for several.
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
        ensure!(!self.shared_memory || protocol == Protocol::Grpc, "--shared-memory needs a grpc:// backend");
        let has_tls_flags = self.ca.is_some() || self.cert.is_some() || self.tls_name.is_some();
        ensure!(
            !has_tls_flags || addresses.iter().all(|address| address.is_tls),
            "certificates need a grpcs://, https:// or torchserves:// backend"
        );
        let is_authority =
            |host: &String| !host.contains(['/', '@']) && url::Url::parse(&format!("http://{host}")).is_ok();
        ensure!(self.host.iter().all(is_authority), "--backend-host is like model.example.com");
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

    fn token(&self) -> anyhow::Result<Option<Arc<Token>>> {
        let Some(path) = &self.token_file else { return self.token.as_deref().map(Token::new).transpose() };
        let token = Token::from_file(path.clone());
        token.map(Some).with_context(|| format!("cannot read {} (--backend-token-file)", path.display()))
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
