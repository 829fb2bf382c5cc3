//! `seggate health`, for a container that has no curl.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args;

use super::serve::DEFAULT_LISTEN;

const TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Args)]
pub struct Health {
    /// The address that the gateway listens on
    #[arg(long, env = "SEGGATE_LISTEN", value_name = "HOST:PORT", default_value = DEFAULT_LISTEN)]
    listen: String,
}

impl Health {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let address = match self.listen.rsplit_once(':') {
            Some(("0.0.0.0", port)) => format!("127.0.0.1:{port}"),
            Some(("[::]", port)) => format!("[::1]:{port}"),
            _ => self.listen,
        };
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(TIMEOUT).build()?;
        let reply = client.get(format!("http://{address}/readyz")).send().await;
        let reply = reply.with_context(|| format!("no gateway answers at {address}"))?;
        ensure!(reply.status().is_success(), "the gateway is not ready: {}", reply.text().await?);
        Ok(ExitCode::SUCCESS)
    }
}
