//! The flags that say where a model server is, and how to be let in.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use seggate_engine::backend::ServerSettings;

use super::seconds::seconds;

#[derive(Args, Clone)]
#[command(next_help_heading = "Backend")]
pub struct BackendFlags {
    /// A model server: grpc://, grpcs://, http://, https://, torchserve:// or torchserves://, then HOST:PORT.
    /// Repeat it for replicas. Without it, models run in this process
    #[arg(long, env = "SEGGATE_BACKEND", value_name = "URL", value_delimiter = ',', hide_env_values = true)]
    backend: Vec<String>,

    /// How long the backend may stay silent before it counts as hung
    #[arg(long, env = "SEGGATE_BACKEND_TIMEOUT", value_name = "SECONDS", default_value = "3", value_parser = seconds)]
    backend_timeout: Duration,

    /// A bearer token for the backend. Use the variable or a file: other users can read a command line
    #[arg(long, env = "SEGGATE_BACKEND_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    backend_token: Option<String>,

    /// A file with that token, or TorchServe's key_file.json; it is read again every second
    #[arg(long, env = "SEGGATE_BACKEND_TOKEN_FILE", value_name = "FILE", conflicts_with = "backend_token")]
    backend_token_file: Option<PathBuf>,

    /// The authorities to trust in place of the system's, as PEM
    #[arg(long, env = "SEGGATE_BACKEND_CA", value_name = "FILE")]
    backend_ca: Option<PathBuf>,

    /// A client certificate, as PEM
    #[arg(long, env = "SEGGATE_BACKEND_CERT", value_name = "FILE")]
    backend_cert: Option<PathBuf>,

    /// Its key, if that is in another file
    #[arg(long, env = "SEGGATE_BACKEND_KEY", value_name = "FILE")]
    backend_key: Option<PathBuf>,

    /// The Host header or authority to send, for an ingress that routes by it
    #[arg(long, env = "SEGGATE_BACKEND_HOST", value_name = "HOST")]
    backend_host: Option<String>,

    /// The name that the backend's certificate must have, if not the one in its URL
    #[arg(long, env = "SEGGATE_BACKEND_TLS_NAME", value_name = "NAME")]
    backend_tls_name: Option<String>,

    /// Pass tensors through /dev/shm, to a Triton on this host
    #[arg(long, env = "SEGGATE_SHARED_MEMORY", value_parser = clap::builder::BoolishValueParser::new())]
    shared_memory: bool,
}

impl From<BackendFlags> for ServerSettings {
    fn from(flags: BackendFlags) -> Self {
        Self {
            urls: flags.backend,
            timeout: flags.backend_timeout,
            token: flags.backend_token,
            token_file: flags.backend_token_file,
            ca: flags.backend_ca,
            cert: flags.backend_cert,
            key: flags.backend_key,
            host: flags.backend_host,
            tls_name: flags.backend_tls_name,
            shared_memory: flags.shared_memory,
        }
    }
}
