//! A backend's URL.

use std::fmt;
use std::net::SocketAddr;
use std::str::FromStr;

use anyhow::{Context, bail, ensure};
use seggate_vision::setting::Setting;
use url::Url;

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Protocol {
    #[strum(to_string = "gRPC")]
    Grpc,
    #[strum(to_string = "REST")]
    Rest,
    TorchServe,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub protocol: Protocol,
    pub is_tls: bool,
    /// The host as in a URL, so IPv6 is in brackets.
    pub(super) host: String,
    pub port: u16,
    /// Where an ingress has put the server's routes: empty, or like `/a/b`.
    pub(super) prefix: String,
}

impl FromStr for Address {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        // The address is not repeated here: a mistaken one may hold a password.
        const HINT: &str = "a backend is grpc://HOST:PORT, such as grpc://localhost:8001 for Triton, \
            or the same with grpcs, http, https, torchserve or torchserves";
        let url = Url::parse(text.trim()).context(HINT)?;
        let (protocol, is_tls, usual_port) = match url.scheme() {
            "grpc" => (Protocol::Grpc, false, 8001),
            "grpcs" => (Protocol::Grpc, true, 443),
            "http" => (Protocol::Rest, false, 80),
            "https" => (Protocol::Rest, true, 443),
            "torchserve" => (Protocol::TorchServe, false, 8080),
            "torchserves" => (Protocol::TorchServe, true, 443),
            _ => bail!(HINT),
        };
        ensure!(!url.authority().contains('@'), "a backend's URL takes no password; use {}", Setting("backend_token"));
        let prefix = url.path().trim_end_matches('/').trim_end_matches("/v2").to_owned();
        ensure!(prefix.is_empty() || protocol != Protocol::Grpc, HINT);
        let host = url.host_str().context(HINT)?.to_owned();
        let port = url.port().unwrap_or(usual_port);
        Ok(Self { protocol, is_tls, host, port, prefix })
    }
}

impl Address {
    pub async fn look_up(&self) -> std::io::Result<Vec<SocketAddr>> {
        Ok(tokio::net::lookup_host(self.to_string()).await?.collect())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_people_paste_them() {
        for (text, expected) in [
            ("grpc://triton", "gRPC false triton:8001"),
            (" grpcs://[::1]:9/ ", "gRPC true [::1]:9"),
            ("http://a.example:8000/v2/", "REST false a.example:8000"),
            ("HTTPS://a.example/serving/parts", "REST true a.example:443/serving/parts"),
            ("torchserve://a", "TorchServe false a:8080"),
        ] {
            let address: Address = text.parse().unwrap();
            assert_eq!(format!("{} {} {address}{}", address.protocol, address.is_tls, address.prefix), expected);
        }
        for text in ["triton:8001", "grpc://a/b", "http://me:secret@a", "ftp://a", "grpc://"] {
            assert!(!format!("{:#}", text.parse::<Address>().unwrap_err()).contains("secret"));
        }
    }
}
