//! The metrics of the events' log and receivers, which are read at each scrape.

use std::fmt;
use std::sync::Arc;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;

use crate::events::{Events, ReceiverState};

pub struct EventMetrics(pub Arc<Events>);

impl Collector for EventMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        if let Some(unstored) = self.0.unstored() {
            let (gauge, help) = (ConstGauge::new(unstored as i64), "Events in memory that the disk has refused");
            gauge.encode(encoder.encode_descriptor("unstored_events", help, None, gauge.metric_type())?)?;
        }
        let (to, states) = (&mut encoder, self.0.receiver_states());
        let backlog = |state: &ReceiverState| ConstGauge::new(state.backlog as i64);
        by_receiver(to, "notify_backlog", "Events that wait for a receiver", &states, backlog)?;
        let failures = |state: &ReceiverState| ConstCounter::new(state.failures);
        by_receiver(to, "notify_failures", "Attempts to deliver an event that have failed", &states, failures)?;
        let lost = |state: &ReceiverState| ConstCounter::new(state.lost);
        by_receiver(
            to,
            "notify_lost_events",
            "Events that a receiver has refused, or that expired first",
            &states,
            lost,
        )
    }
}

fn by_receiver<M: EncodeMetric>(
    encoder: &mut DescriptorEncoder,
    name: &str,
    help: &str,
    states: &[ReceiverState],
    metric: impl Fn(&ReceiverState) -> M,
) -> fmt::Result {
    let Some(first) = states.first() else { return Ok(()) };
    let mut family = encoder.encode_descriptor(name, help, None, metric(first).metric_type())?;
    states.iter().try_for_each(|state| metric(state).encode(family.encode_family(&[("receiver", &*state.label)])?))
}

impl fmt::Debug for EventMetrics {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("EventMetrics")
    }
}
