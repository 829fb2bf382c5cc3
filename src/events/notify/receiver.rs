//! A webhook or a broker that the operator has named.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use anyhow::{Context, ensure};

use super::address::Address;
use super::mqtt::{Broker, Connection};
use super::webhook::Webhook;
use crate::events::event::Event;

pub struct Receiver {
    /// What logs and metrics call it.
    pub(super) label: String,
    pub(super) cursor_name: String,
    channel: Channel,
    pub(super) failures: AtomicU64,
    /// The events that it has refused, or that expired before it took them.
    pub(super) lost: AtomicU64,
}

enum Channel {
    Webhook(Webhook),
    Mqtt(Box<Broker>),
}

impl Receiver {
    /// An address that is given twice counts once. This blocks.
    pub fn all(texts: &[String]) -> anyhow::Result<Vec<Arc<Self>>> {
        let (mut addresses, mut receivers) = (Vec::new(), Vec::new());
        for (index, text) in texts.iter().enumerate() {
            let context = || format!("address {} of --notify and the TOML file's notify cannot be used", index + 1);
            let address = Address::parse(text).with_context(context)?;
            if !addresses.contains(&address) {
                receivers.push(Arc::new(Self::new(&address, &addresses).with_context(context)?));
                addresses.push(address);
            }
        }
        Ok(receivers)
    }

    fn new(address: &Address, earlier: &[Address]) -> anyhow::Result<Self> {
        let cursor_name = address.digest()?;
        for other in earlier {
            ensure!(other.digest()? != cursor_name, "an earlier one differs only in its login");
        }
        let label = match earlier.iter().filter(|other| other.label() == address.label()).count() {
            0 => address.label(),
            namesakes => format!("{} ({})", address.label(), namesakes + 1),
        };
        seggate_engine::backend::install_tls_provider();
        let channel = match address.0.scheme() {
            "http" | "https" => Channel::Webhook(Webhook::new(address.0.clone())?),
            _ => Channel::Mqtt(Box::new(Broker::new(&address.0)?)),
        };
        Ok(Self { label, cursor_name, channel, failures: 0.into(), lost: 0.into() })
    }

    /// Only a broker uses `connection`.
    pub(super) async fn send(&self, connection: &mut Connection, event: &Event) -> anyhow::Result<()> {
        match &self.channel {
            Channel::Webhook(webhook) => webhook.send(event).await,
            Channel::Mqtt(broker) => broker.send(connection, event).await,
        }
    }
}
