//! The bearer token for a model server.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use parking_lot::Mutex;
use seggate_vision::text::read_text;

use crate::tasks;
use crate::tasks::blocking;

/// Kubernetes and TorchServe both replace their tokens while a client runs.
const REREAD_INTERVAL: Duration = Duration::from_secs(1);

/// The type has no `Debug`, so that the token cannot reach a log.
pub struct Token(Mutex<String>);

impl Token {
    pub fn new(text: &str) -> anyhow::Result<Arc<Self>> {
        Ok(Arc::new(Self(Mutex::new(parse(text)?))))
    }

    /// Reads the file now, and again for as long as the token is in use.
    pub fn from_file(path: PathBuf) -> anyhow::Result<Arc<Self>> {
        let token = Self::new(&read_text(&path)?)?;
        tasks::repeat(&token, REREAD_INTERVAL, move |token| {
            let path = path.clone();
            async move {
                // A file that is being replaced leaves the last token in use.
                if let Ok(Ok(new)) = blocking(move || parse(&read_text(&path)?)).await {
                    *token.0.lock() = new;
                }
            }
        });
        Ok(token)
    }

    pub fn current(&self) -> String {
        self.0.lock().clone()
    }
}

/// `text` is the token itself, or TorchServe's `key_file.json`.
fn parse(text: &str) -> anyhow::Result<String> {
    let keys: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
    let token = keys["inference"]["key"].as_str().unwrap_or(text).trim().trim_start_matches("Bearer ");
    let is_sendable = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    ensure!(is_sendable, "a backend's token is one word of ASCII, or TorchServe's key_file.json");
    Ok(token.to_owned())
}
