//! Black-box tests: each starts the real `seggate` binary on a port of its own.
//!
//! Those that need more than cargo are `#[ignore]`d, and `scripts/test` runs them.

mod access;
mod backend_faults;
mod browser;
mod class_names;
mod config_file;
mod demo;
mod disk;
mod downloads;
mod errors;
mod exports;
mod file_id;
mod idle_connections;
mod kserve;
mod machine;
mod many_pictures;
mod options;
mod overload;
mod package;
mod package_triton;
mod package_versions;
mod picture_writers;
mod pictures;
mod predict;
mod predict_faults;
mod real_data;
mod recipes;
mod redact;
mod release;
mod replicas;
mod results;
mod routes;
mod schema;
mod servers;
mod shared_memory;
mod slow_clients;
mod start_up;
mod support;
mod tiles;
mod triton;
mod upload;
mod url;
mod v2;
mod video;
mod watching;
