//! A receiver's address. Its password, path and query may be secrets, so no message here repeats any part of it.

use anyhow::{Context, ensure};
use seggate_vision::digest::sha256;
use url::{Position, Url};

/// It has no `Debug`, so that it cannot reach a log.
#[derive(PartialEq)]
pub struct Address(pub Url);

impl Address {
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let escapes = "in a password, write / as %2F, ? as %3F, # as %23 and @ as %40";
        let expected = "it must start with http://, https://, mqtt:// or mqtts://, and a host";
        let (_, rest) = text.split_once("://").context(expected)?;
        // An unescaped password would end the host early, and its start would pass for the host and the port.
        let (authority, path) = rest.split_once(['/', '?', '#', '\\']).unwrap_or((rest, ""));
        ensure!(!(authority.contains(':') && path.contains('@')), "it has an @ after its host; {escapes}");
        let url = Url::parse(text).with_context(|| format!("it is no URL; {escapes}"))?;
        let is_plain =
            |host: &str| host.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.:[]".contains(letter));
        let has_host = url.host_str().is_some_and(|host| !host.is_empty() && is_plain(host));
        ensure!(["http", "https", "mqtt", "mqtts"].contains(&url.scheme()) && has_host, expected);
        Ok(Self(url))
    }

    /// The scheme, the host and the port, which is all that logs and metrics show.
    pub fn label(&self) -> String {
        format!("{}://{}", self.0.scheme(), &self.0[Position::BeforeHost..Position::AfterPort])
    }

    /// A name for files. It leaves the login out, so a receiver keeps its backlog when its password is put right.
    pub fn digest(&self) -> anyhow::Result<String> {
        let without_login = self.label() + &self.0[Position::BeforePath..];
        Ok(format!("{:.32}", sha256(without_login.as_bytes())?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_secret_shows_in_a_label_or_a_refusal() {
        for text in ["https://u:4242@host/4242?4242", "https://host/4242@4242", "mqtts://4242@[::1]:1/4242"] {
            assert!(!Address::parse(text).unwrap().label().contains("4242"), "{text}");
        }
        for text in ["mqtt://u:4242/x@host", "http://u:x@4242#x@host", "mqtt:/u:4242@host", "4242://x", "mqtt:///4242"]
        {
            assert!(!format!("{:#}", Address::parse(text).err().unwrap()).contains("4242"), "{text}");
        }
    }

    #[test]
    fn a_receiver_stays_the_same_when_only_its_login_changes() {
        let digest = |text| Address::parse(text).unwrap().digest().unwrap();
        assert_eq!(digest("mqtt://a:b@host/shop"), digest("mqtt://c:d@host/shop"));
        assert_ne!(digest("mqtt://host/shop"), digest("mqtt://host/store"));
    }
}
