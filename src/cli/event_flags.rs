//! The flags that say where events go, and how long they are kept.

use std::time::Duration;

use clap::Args;

use super::seconds::lifetime;
use crate::events::EventSettings;

#[derive(Args)]
#[command(next_help_heading = "Events")]
pub struct EventFlags {
    /// A webhook or an MQTT broker that gets every event, such as mqtt://broker/shop. Repeat it for more, or put spaces
    /// between them. Use the variable for a password: other users can read a command line
    #[arg(long, env = "SEGGATE_NOTIFY", value_name = "URL", value_delimiter = ' ', hide_env_values = true)]
    notify: Vec<String>,

    /// How long events are kept, for the totals and for a receiver that is away
    #[arg(long, env = "SEGGATE_EVENT_TTL", value_name = "SECONDS", default_value = "7776000", value_parser = lifetime)]
    event_ttl: Duration,
}

impl EventFlags {
    pub fn settings(self) -> EventSettings {
        let notify = self.notify.into_iter().filter(|address| !address.is_empty()).collect();
        EventSettings { notify, max_age: self.event_ttl, has_cameras: false }
    }
}
