//! Which models are served, what is known about each, and whether it can serve right now.

mod catalog;
mod classes;
mod coco;
mod config;
mod config_file;
mod config_writer;
mod file;
mod file_loader;
mod groups;
mod literal;
mod loader;
mod location;
mod metadata;
mod model;
mod names;
mod overrides;
mod passthrough;
mod profile;
mod profile_cache;
mod status;
mod trial;

pub use catalog::{Catalog, demo_note};
pub use classes::Classes;
pub use config::{EngineChoice, ModelSettings};
pub use config_file::read_toml;
pub use groups::Grouping;
pub use location::ModelLocation;
pub use metadata::LAYOUT_KEY;
pub use model::Model;
pub use names::Labels;
pub use overrides::{Overrides, parse_input_size, parse_layout, read_labels};
pub use passthrough::Passthrough;
pub use profile::Profile;
pub use trial::{ProfileError, TrialRun};
