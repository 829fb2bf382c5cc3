//! A POST for each event.

use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, StatusCode, redirect};
use url::Url;

use crate::events::event::Event;

const TIMEOUT: Duration = Duration::from_secs(10);

/// These find fault with one event. Any other status may be the fault of a password, an address or the receiver itself.
const REFUSALS: [StatusCode; 4] =
    [StatusCode::BAD_REQUEST, StatusCode::CONFLICT, StatusCode::PAYLOAD_TOO_LARGE, StatusCode::UNPROCESSABLE_ENTITY];

#[derive(Debug, thiserror::Error)]
#[error("it refused the event with {0}")]
pub struct Refusal(StatusCode);

pub struct Webhook {
    client: Client,
    url: Url,
}

impl Webhook {
    pub fn new(url: Url) -> anyhow::Result<Self> {
        let client = Client::builder().timeout(TIMEOUT).user_agent(concat!("seggate/", env!("CARGO_PKG_VERSION")));
        // A redirect would turn the POST into a GET, or send the event where the operator has not named.
        let client = client.redirect(redirect::Policy::none());
        // Plain HTTP must work on a machine that has no root certificates.
        let client = if url.scheme() == "http" { client.tls_certs_only([]) } else { client };
        Ok(Self { client: client.build()?, url })
    }

    /// reqwest sends the address's login as Basic authentication.
    pub async fn send(&self, event: &Event) -> anyhow::Result<()> {
        let request = self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        match request.body(event.json.clone()).send().await.map_err(reqwest::Error::without_url)?.status() {
            status if status.is_success() => Ok(()),
            status if REFUSALS.contains(&status) => Err(Refusal(status).into()),
            status => anyhow::bail!("it answered {status}"),
        }
    }
}
