//! What a store and a key can do, which is tried before any work.

use std::io::{self, ErrorKind};
use std::time::Duration;

use bytes::Bytes;
use object_store::list::PaginatedListOptions;
use object_store::{ObjectStore, PutMode, UpdateVersion};
use uuid::Uuid;

use super::client::{Conditions, TagForm, client, failure};
use super::object::Object;

const PROBE: &str = ".seggate-check";
/// No object of no bytes has this ETag.
const WRONG_TAG: &str = "\"00000000000000000000000000000000\"";
/// At the start, a store that does not answer is more likely misspelt than restarting.
const CHECK_PATIENCE: Duration = Duration::from_secs(15);

impl Object {
    pub async fn check_readable(&self) -> io::Result<()> {
        let options = PaginatedListOptions { max_keys: Some(1), ..Default::default() };
        self.check(self.page(&self.as_folder()?, options)).await.map(drop)
    }

    /// A store hides from those who may not list whether a key is free, so a writer must be able to list too.
    pub async fn check_writable(&self) -> io::Result<()> {
        self.check_readable().await?;
        _ = client(&self.bucket)?.conditions.set(self.check(self.try_writing()).await?);
        Ok(())
    }

    /// The conditions that this object's store keeps to. They are tried beside the object if no check has found them.
    pub(super) async fn conditions(&self) -> io::Result<Conditions> {
        let folder = self.at(self.address().parent().unwrap_or(self.address()).into());
        client(&self.bucket)?.conditions.get_or_try_init(|| folder.try_writing()).await.copied()
    }

    async fn check<T>(&self, call: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        let why = format!("has not been reached within {CHECK_PATIENCE:?}; check AWS_ENDPOINT_URL, and the keys");
        tokio::time::timeout(CHECK_PATIENCE, call).await.map_err(|_| failure(&self.bucket, &why))?
    }

    /// Tries each kind of call on an empty object under this prefix.
    async fn try_writing(&self) -> io::Result<Conditions> {
        // Runs that start together need a probe each. But where none can be deleted, one that stays is enough.
        let own = self.at(self.address().join(format!("{PROBE}-{}", Uuid::new_v4())));
        let refusal = own.remove().await.err().filter(|cause| cause.kind() != ErrorKind::NotFound);
        let probe = if refusal.is_some() { self.at(self.address().join(PROBE)) } else { own };
        probe.put_empty(PutMode::Overwrite).await?;
        let conditions = probe.try_conditions().await;
        let refusal = match refusal {
            None => probe.remove().await.err().filter(|cause| cause.kind() != ErrorKind::NotFound),
            refusal => refusal,
        };
        if let Some(cause) = refusal {
            tracing::warn!("{cause}, so no result under {:?} can expire or be withdrawn", self.address());
        }
        let conditions = conditions?;
        if !conditions.on_creating || conditions.on_replacing.is_none() {
            tracing::warn!(
                "the bucket {:?} lacks conditional writes, so seggate looks at a key and then writes it; \
                an object that someone else writes in between is lost",
                self.bucket
            );
        }
        Ok(conditions)
    }

    /// A store may refuse a condition as such, fail it always, or ignore it.
    async fn try_conditions(&self) -> io::Result<Conditions> {
        let outcome = async |mode| match self.put_empty(mode).await {
            Ok(()) => Ok(None),
            Err(cause) if matches!(cause.kind(), ErrorKind::AlreadyExists | ErrorKind::Unsupported) => {
                Ok(Some(cause.kind()))
            }
            Err(cause) => Err(cause),
        };
        let on_creating = outcome(PutMode::Create).await? == Some(ErrorKind::AlreadyExists);
        for form in [TagForm::Quoted, TagForm::Bare] {
            let Some(tag) = self.head().await?.and_then(|head| head.tag) else { break };
            let over = |tag: &str| PutMode::Update(UpdateVersion { e_tag: Some(form.of(tag).into()), version: None });
            if outcome(over(&tag)).await?.is_none() && outcome(over(WRONG_TAG)).await? == Some(ErrorKind::AlreadyExists)
            {
                return Ok(Conditions { on_creating, on_replacing: Some(form) });
            }
        }
        Ok(Conditions { on_creating, on_replacing: None })
    }

    async fn put_empty(&self, mode: PutMode) -> io::Result<()> {
        let (store, key) = self.store_and_key()?;
        let action = if mode == PutMode::Overwrite { "a write" } else { "a conditional write" };
        self.ask(action, || store.put_opts(&key, Bytes::new().into(), mode.clone().into())).await.map(drop)
    }
}
