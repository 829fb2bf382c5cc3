//! One event, as it is stored and sent.

use uuid::Uuid;

/// What an event has happened to.
pub enum Subject {
    Camera(String),
    /// `owner` is the digest of the API key that the job was submitted with.
    Job {
        id: Uuid,
        owner: Option<String>,
    },
}
