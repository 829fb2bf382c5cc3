//! The connection to a bucket, and what its failures are called.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::client::HttpError;
use object_store::{BackoffConfig, ClientConfigKey, RetryConfig};
use parking_lot::Mutex;
use seggate_vision::error::Code;

/// Throttling and an outage are waited out for so long.
const PATIENCE: Duration = Duration::from_secs(60);
const PAUSE_AFTER_BREAK: Duration = Duration::from_millis(200);
/// Each of these variables gives the client a way to sign, or says that it need not.
const CREDENTIAL_VARIABLES: [&str; 6] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_METADATA_ENDPOINT",
    "AWS_SKIP_SIGNATURE",
];

/// The one client for this bucket, as the `AWS_*` variables configure it.
pub fn client(bucket: &str) -> io::Result<AmazonS3> {
    static CLIENTS: LazyLock<Mutex<HashMap<String, AmazonS3>>> = LazyLock::new(Mutex::default);
    let mut clients = CLIENTS.lock();
    if let Some(known) = clients.get(bucket) {
        return Ok(known.clone());
    }
    let client = connect(bucket)?;
    clients.insert(bucket.into(), client.clone());
    Ok(client)
}

fn connect(bucket: &str) -> io::Result<AmazonS3> {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let endpoint =
        variable("AWS_ENDPOINT_URL_S3").or_else(|| variable("AWS_ENDPOINT_URL")).or_else(|| variable("AWS_ENDPOINT"));
    // Without any of those, the client asks EC2's metadata service, whose keys are of no use to another store.
    let has_no_role =
        endpoint.is_some() || variable("AWS_EC2_METADATA_DISABLED").is_some_and(|is| is.eq_ignore_ascii_case("true"));
    if has_no_role && CREDENTIAL_VARIABLES.into_iter().all(|name| variable(name).is_none()) {
        return Err(failure(bucket, "has no key; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"));
    }
    let backoff = BackoffConfig { max_backoff: Duration::from_secs(2), ..BackoffConfig::default() };
    let mut builder = AmazonS3Builder::from_env().with_bucket_name(bucket);
    builder = builder.with_retry(RetryConfig { backoff, max_retries: 1000, retry_timeout: PATIENCE });
    if let Some(endpoint) = &endpoint {
        let is_address = url::Url::parse(endpoint).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
        if !is_address {
            return Err(failure(bucket, "has no address; AWS_ENDPOINT_URL must be like https://host:9000"));
        }
        builder = builder.with_endpoint(endpoint.trim_end_matches('/'));
    }
    if endpoint.is_some_and(|endpoint| endpoint.starts_with("http://")) {
        builder = builder.with_config(AmazonS3ConfigKey::Client(ClientConfigKey::AllowHttp), "true");
    }
    builder.build().map_err(|why| failure(bucket, &format!("cannot be used with these AWS_* variables: {why}")))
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
        (_, Failed::AlreadyExists { .. } | Failed::Precondition { .. }) => {
            return io::Error::new(ErrorKind::AlreadyExists, "someone else has changed the object meanwhile");
        }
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
        (None, Failed::InvalidPath { source }) => format!("has a key that is no path: {:.300?}", source.to_string()),
        (None, cause) => format!("cannot be reached (AWS_ENDPOINT_URL): {:.200}", root_cause(cause)),
    };
    failure(bucket, &why)
}

pub fn failure(bucket: &str, why: &str) -> io::Error {
    io::Error::other(Code::StorageFailed.because(format!("the bucket {bucket:?} {why}")))
}

/// It is cut before any body that a proxy has sent.
fn root_cause(cause: object_store::Error) -> String {
    let text = anyhow::Error::from(cause).root_cause().to_string();
    text.split(['<', '{', '\n']).next().unwrap_or_default().into()
}
