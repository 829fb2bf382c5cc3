//! An MQTT message for each event, at QoS 1.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use percent_encoding::percent_decode_str;
use rumqttc::{AsyncClient, EventLoop, MqttOptions, Outgoing, Packet, QoS, Transport};
use tokio::time::timeout;
use url::Url;

use crate::events::event::Event;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_PACKET_BYTES: usize = 1 << 20;

pub struct Broker {
    options: MqttOptions,
    prefix: String,
}

/// It is opened for the first message, and again after each failure.
#[derive(Default)]
pub struct Connection(Option<Box<(AsyncClient, EventLoop)>>);

impl Broker {
    /// This blocks, to read the root certificates.
    pub fn new(url: &Url) -> anyhow::Result<Self> {
        let decoded = |text| percent_decode_str(text).decode_utf8().map(String::from).context("it is not UTF-8");
        let path = decoded(url.path())?;
        let prefix = Some(path.trim_matches('/')).filter(|prefix| !prefix.is_empty()).unwrap_or("seggate");
        let is_plain = !prefix.contains(is_special) && url.query().is_none() && url.fragment().is_none();
        ensure!(is_plain, "its path is the start of each topic, and cannot have +, # or ?");

        let has_tls = url.scheme() == "mqtts";
        let port = url.port().unwrap_or(if has_tls { 8883 } else { 1883 });
        let mut options = MqttOptions::new("seggate", url.host_str().unwrap_or_default(), port);
        options.set_max_packet_size(MAX_PACKET_BYTES, MAX_PACKET_BYTES);
        if !url.username().is_empty() || url.password().is_some() {
            options.set_credentials(decoded(url.username())?, decoded(url.password().unwrap_or_default())?);
        }
        if has_tls {
            // rumqttc reports unreadable roots with a panic.
            let tls = std::panic::catch_unwind(Transport::tls_with_default_config);
            options.set_transport(tls.map_err(|_| anyhow!("the root certificates cannot be read (SSL_CERT_FILE)"))?);
        }
        Ok(Self { options, prefix: prefix.into() })
    }

    /// Succeeds once the broker has acknowledged the event.
    pub async fn send(&self, connection: &mut Connection, event: &Event) -> anyhow::Result<()> {
        // The broker may have closed a connection since its last use, which is no failure yet.
        if connection.0.is_some() && self.publish(connection, event).await.is_ok() {
            return Ok(());
        }
        self.publish(connection, event).await
    }

    /// A failure drops the connection, and with it whatever rumqttc would send again by itself.
    async fn publish(&self, connection: &mut Connection, event: &Event) -> anyhow::Result<()> {
        let mut open = connection.0.take().unwrap_or_else(|| self.connect());
        let (client, network) = &mut *open;
        let source =
            event.camera.as_deref().unwrap_or("jobs").replace(|letter| letter == '/' || is_special(letter), "_");
        let topic = format!("{}/{source}/{}", self.prefix, event.kind);
        client.try_publish(topic, QoS::AtLeastOnce, false, event.json.clone())?;
        // One message is in flight, so any acknowledgement is for this one.
        poll_until(network, |step| matches!(step, rumqttc::Event::Incoming(Packet::PubAck(_)))).await?;
        connection.0 = Some(open);
        Ok(())
    }

    fn connect(&self) -> Box<(AsyncClient, EventLoop)> {
        let mut options = self.options.clone();
        // A broker drops a client when another comes with the same id.
        options.set_client_id(format!("seggate{:016x}", fastrand::u64(..)));
        let (client, mut network) = AsyncClient::new(options, 1);
        network.network_options.set_tcp_nodelay(true);
        Box::new((client, network))
    }
}

impl Connection {
    pub async fn close(&mut self) {
        if let Some((client, mut network)) = self.0.take().map(|open| *open)
            && client.try_disconnect().is_ok()
        {
            _ = poll_until(&mut network, |step| matches!(step, rumqttc::Event::Outgoing(Outgoing::Disconnect))).await;
        }
    }
}

async fn poll_until(network: &mut EventLoop, is_awaited: impl Fn(rumqttc::Event) -> bool) -> anyhow::Result<()> {
    let polling = async {
        // rumqttc's messages have their causes in them already.
        while !is_awaited(network.poll().await.map_err(|cause| anyhow!("{cause}"))?) {}
        Ok(())
    };
    timeout(TIMEOUT, polling).await.context("the broker does not answer")?
}

/// A broker closes the connection over a topic that has one of these.
fn is_special(letter: char) -> bool {
    letter == '+' || letter == '#' || letter.is_control()
}
