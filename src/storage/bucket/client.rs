//! The connection to a bucket, and what its failures are called.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::client::HttpError;
use object_store::{BackoffConfig, ClientConfigKey, RetryConfig};
use parking_lot::Mutex;
use seggate_vision::error::{Code, Error};
use tokio::sync::OnceCell;

use super::transport::{Connector, is_true};

/// Throttling and an outage are waited out for so long.
const PATIENCE: Duration = Duration::from_secs(60);
const PAUSE_AFTER_BREAK: Duration = Duration::from_millis(200);
/// Each of these variables gives the client a way to sign.
const CREDENTIAL_VARIABLES: [&str; 5] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    "AWS_METADATA_ENDPOINT",
];

pub struct Client {
    pub store: AmazonS3,
    /// The first check of a write finds these out.
    pub conditions: OnceCell<Conditions>,
}

/// The conditions on a write that a store keeps to.
#[derive(Clone, Copy)]
pub struct Conditions {
    /// `If-None-Match: *`
    pub on_creating: bool,
    /// `If-Match`
    pub on_replacing: Option<TagForm>,
}

/// How an ETag is written in `If-Match`. Ceph takes only a bare one.
#[derive(Clone, Copy)]
pub enum TagForm {
    Quoted,
    Bare,
}

impl TagForm {
    /// `tag` is as the store gave it.
    pub fn of(self, tag: &str) -> &str {
        match self {
            Self::Quoted => tag,
            Self::Bare => tag.trim_matches('"'),
        }
    }
}

/// The one client for this bucket, as the `AWS_*` variables configure it.
pub fn client(bucket: &str) -> io::Result<Arc<Client>> {
    static CLIENTS: LazyLock<Mutex<HashMap<String, Arc<Client>>>> = LazyLock::new(Mutex::default);
    let mut clients = CLIENTS.lock();
    if let Some(known) = clients.get(bucket) {
        return Ok(Arc::clone(known));
    }
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let variables = variables.filter(|(name, value)| name.starts_with("AWS_") && !value.is_empty()).collect();
    let store = configure(bucket, &variables)?.build();
    let store = store.map_err(|why| failure(bucket, &format!("cannot be used with these AWS_* variables: {why}")))?;
    let client = Arc::new(Client { store, conditions: OnceCell::new() });
    clients.insert(bucket.into(), Arc::clone(&client));
    Ok(client)
}

fn configure(bucket: &str, variables: &HashMap<String, String>) -> io::Result<AmazonS3Builder> {
    let variable = |name: &str| variables.get(name).map(String::as_str);
    let endpoint = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"].into_iter().find_map(variable);
    let can_sign = CREDENTIAL_VARIABLES.into_iter().any(|name| variable(name).is_some());
    // With no way to sign, the client asks EC2's metadata service. Its keys are of no use to another store, and are
    // not those of a container's address that comes with no token file.
    let has_no_role = endpoint.is_some()
        || variable("AWS_EC2_METADATA_DISABLED").is_some_and(is_true)
        || variable("AWS_CONTAINER_CREDENTIALS_FULL_URI").is_some();
    if has_no_role && !can_sign && !variable("AWS_SKIP_SIGNATURE").is_some_and(is_true) {
        return Err(failure(bucket, "has no key; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"));
    }
    let settings = variables.iter().filter_map(|(name, value)| Some((name.to_ascii_lowercase().parse().ok()?, value)));
    let backoff = BackoffConfig { max_backoff: Duration::from_secs(2), ..BackoffConfig::default() };
    let mut builder = settings
        .fold(AmazonS3Builder::new(), |builder, (key, value)| builder.with_config(key, value))
        .with_bucket_name(bucket)
        .with_http_connector(Connector)
        // Keys are deleted one at a time, and not every store has the call for many.
        .with_disable_bulk_delete(true)
        .with_retry(RetryConfig { backoff, max_retries: 1000, retry_timeout: PATIENCE });
    if let Some(endpoint) = endpoint {
        let is_address = url::Url::parse(endpoint).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
        if !is_address {
            return Err(failure(bucket, "has no address; AWS_ENDPOINT_URL must be like https://host:9000"));
        }
        builder = builder.with_endpoint(endpoint.trim_end_matches('/'));
    }
    if endpoint.is_some_and(|endpoint| endpoint.starts_with("http://")) {
        builder = builder.with_config(AmazonS3ConfigKey::Client(ClientConfigKey::AllowHttp), "true");
    }
    Ok(builder)
}

/// The client gives up on some calls whose connection breaks midway, since they may have had their effect.
/// So `call` must be safe to repeat.
pub async fn retry_on_disconnect<T, Call>(call: impl Fn() -> Call) -> object_store::Result<T>
where
    Call: Future<Output = object_store::Result<T>>,
{
    let started = Instant::now();
    loop {
        let has_broken = |failure: &object_store::Error| anyhow::Chain::new(failure).any(|why| why.is::<HttpError>());
        match call().await {
            Err(failure) if has_broken(&failure) && started.elapsed() < PATIENCE => {}
            ended => return ended,
        }
        tokio::time::sleep(PAUSE_AFTER_BREAK).await;
    }
}

/// A store's answers quote the key's id and the signed headers, so only their code is passed on. `action` is like "a write".
pub fn explain(bucket: &str, action: &str, cause: object_store::Error) -> io::Error {
    use object_store::Error as Failed;
    let text = cause.to_string();
    let code = text.split_once("<Code>").and_then(|(_, rest)| rest.split_once("</Code>")).map(|(code, _)| code);
    let why = match (code, cause) {
        (Some("NoSuchBucket"), _) => "does not exist".into(),
        (_, Failed::NotFound { .. }) => return ErrorKind::NotFound.into(),
        (_, Failed::AlreadyExists { .. } | Failed::Precondition { .. }) => return changed_meanwhile(),
        (Some(code @ ("NotImplemented" | "InvalidArgument" | "InvalidRequest")), _) => {
            return unsupported(bucket, &format!("has refused {action} with {code:?}"));
        }
        (_, Failed::NotImplemented { .. }) => return unsupported(bucket, &format!("is set not to take {action}")),
        (Some("InvalidRange"), _) => return ErrorKind::UnexpectedEof.into(),
        (Some("KeyTooLongError" | "XMinioInvalidObjectName"), _) => return ErrorKind::InvalidFilename.into(),
        (Some("InvalidAccessKeyId"), _) => "does not know the access key (AWS_ACCESS_KEY_ID)".into(),
        (Some("SignatureDoesNotMatch"), _) => "says that the secret key is wrong (AWS_SECRET_ACCESS_KEY)".into(),
        (Some("ExpiredToken" | "InvalidToken"), _) => {
            "says that the token has expired or is wrong (AWS_SESSION_TOKEN)".into()
        }
        (Some("PermanentRedirect" | "AuthorizationHeaderMalformed"), _) => "is in another region (AWS_REGION)".into(),
        (Some("AccessDenied"), _) | (None, Failed::PermissionDenied { .. } | Failed::Unauthenticated { .. }) => {
            format!("has denied {action} to this key")
        }
        (Some(code), _) => format!("has refused {action} with {code:.60?}"),
        (None, cause) => format!("cannot be reached (AWS_ENDPOINT_URL): {:.200}", root_cause(cause)),
    };
    failure(bucket, &why)
}

pub fn failure(bucket: &str, why: &str) -> io::Error {
    io::Error::other(named(bucket, why))
}

fn unsupported(bucket: &str, why: &str) -> io::Error {
    io::Error::new(ErrorKind::Unsupported, named(bucket, why))
}

fn named(bucket: &str, why: &str) -> Error {
    Code::StorageFailed.because(format!("the bucket {bucket:?} {why}"))
}

pub fn changed_meanwhile() -> io::Error {
    io::Error::new(ErrorKind::AlreadyExists, "someone else has changed the object meanwhile")
}

/// It is cut before any body that a proxy has sent.
fn root_cause(cause: object_store::Error) -> String {
    let text = anyhow::Error::from(cause).root_cause().to_string();
    text.split(['<', '{', '\n']).next().unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_that_gives_no_way_to_sign_is_no_key() {
        let is_taken = |variables: &[(&str, &str)]| {
            configure("b", &variables.iter().map(|&(name, value)| (name.into(), value.into())).collect()).is_ok()
        };
        let container = ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://127.0.0.1:1");
        let endpoint = ("AWS_ENDPOINT_URL", "http://127.0.0.1:1");
        assert!(!is_taken(&[container, ("AWS_CONTAINER_AUTHORIZATION_TOKEN", "token")]));
        assert!(is_taken(&[container, ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "token.txt")]));
        assert!(!is_taken(&[endpoint, ("AWS_SKIP_SIGNATURE", "false")]));
        assert!(is_taken(&[endpoint, ("AWS_SKIP_SIGNATURE", "true")]));
    }
}
