//! Delivery to webhooks and MQTT brokers: at least once and in order, with each receiver at its own place in the log.

mod address;
mod delivery;
mod mqtt;
mod receiver;
mod webhook;

pub use delivery::{Delivery, ReceiverState};
pub use receiver::Receiver;
