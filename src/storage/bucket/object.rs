//! One key or prefix of a bucket.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use object_store::aws::AmazonS3;
use object_store::list::{PaginatedListOptions, PaginatedListResult, PaginatedListStore};
use object_store::path::Path as Key;
use object_store::{
    Attribute, Attributes, GetOptions, MultipartUpload, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, PutOptions,
    UpdateVersion,
};
use tokio::io::AsyncReadExt;

use super::client::{client, explain, failure, retry_on_disconnect};
use crate::storage::disk::Listed;

const SCHEME: &str = "s3://";
const MARK: Attribute = Attribute::Metadata(std::borrow::Cow::Borrowed("seggate"));
/// A longer file is uploaded in parts of this length, or of the length that makes S3's most parts enough.
const PART_BYTES: u64 = 8 << 20;
const MAX_PARTS: u64 = 10_000;
/// At the start, a store that does not answer is more likely misspelt than restarting.
const CHECK_PATIENCE: Duration = Duration::from_secs(15);

#[derive(Clone, PartialEq)]
pub struct Object {
    /// `s3://bucket/key`. A key is taken as it is written: `%20` is three letters.
    address: PathBuf,
    bucket: Arc<str>,
}

/// What a bucket says of an object.
pub struct Head {
    pub length: u64,
    pub tag: Option<String>,
    pub mark: Option<Vec<u8>>,
}

impl Object {
    /// Gives `None` for a path that does not start with `s3://`.
    pub fn parse(path: &Path) -> Option<io::Result<Self>> {
        let rest = path.as_os_str().as_encoded_bytes().strip_prefix(SCHEME.as_bytes())?;
        let bucket = rest.split(|&byte| byte == b'/').next().unwrap_or_default();
        if bucket.is_empty() || !bucket.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(byte)) {
            return Some(Err(invalid_address()));
        }
        let object = Self { address: path.into(), bucket: String::from_utf8_lossy(bucket).into() };
        Some(object.check_key().map(|()| object))
    }

    pub fn address(&self) -> &Path {
        &self.address
    }

    /// Another object of the same bucket.
    pub fn at(&self, address: PathBuf) -> Self {
        Self { address, bucket: Arc::clone(&self.bucket) }
    }

    /// A file's name may be one that no key can have.
    pub fn check_key(&self) -> io::Result<()> {
        self.key().map(drop)
    }

    fn key(&self) -> io::Result<Key> {
        let key = self.address.to_str().and_then(|text| text.strip_prefix(SCHEME)?.strip_prefix(&*self.bucket));
        key.and_then(|key| Key::parse(key).ok()).ok_or_else(invalid_address)
    }

    fn store_and_key(&self) -> io::Result<(AmazonS3, Key)> {
        Ok((client(&self.bucket)?, self.key()?))
    }

    pub async fn head(&self) -> io::Result<Option<Head>> {
        let (store, key) = self.store_and_key()?;
        if key.as_ref().is_empty() {
            return Ok(None);
        }
        match self.ask("a read", || store.get_opts(&key, GetOptions { head: true, ..GetOptions::default() })).await {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            found => found.map(|found| Some(Head::new(found.meta, &found.attributes))),
        }
    }

    /// As much of this range as the object holds. With a `tag`, it fails if the object has become another.
    pub(super) async fn read(&self, range: Range<u64>, tag: Option<String>) -> io::Result<(Head, Bytes)> {
        let (store, key) = self.store_and_key()?;
        let options = GetOptions { range: Some(range.into()), if_match: tag, ..GetOptions::default() };
        let read = || async {
            let found = store.get_opts(&key, options.clone()).await?;
            Ok((Head::new(found.meta.clone(), &found.attributes), found.bytes().await?))
        };
        self.ask("a read", read).await
    }

    /// Replaces whatever is there.
    pub async fn upload(&self, file: &Path) -> io::Result<()> {
        self.put(file, Attributes::new(), PutMode::Overwrite).await
    }

    /// Fails with [`ErrorKind::AlreadyExists`] unless the object is still the `earlier` one, or is still missing.
    /// After a broken connection, that may be this very upload's doing.
    pub async fn upload_over(&self, earlier: Option<&Head>, file: &Path, mark: &[u8]) -> io::Result<()> {
        let mode = earlier
            .map_or(PutMode::Create, |head| PutMode::Update(UpdateVersion { e_tag: head.tag.clone(), version: None }));
        self.put(file, Attributes::from_iter([(MARK, BASE64_STANDARD.encode(mark))]), mode).await
    }

    async fn put(&self, path: &Path, mut attributes: Attributes, mode: PutMode) -> io::Result<()> {
        let (store, key) = self.store_and_key()?;
        let media_type = mime_guess::from_path(key.as_ref()).first_or_octet_stream();
        attributes.insert(Attribute::ContentType, media_type.to_string().into());
        if path.metadata()?.len() <= PART_BYTES {
            let options = PutOptions { mode, attributes, ..PutOptions::default() };
            let bytes = Bytes::from(tokio::fs::read(path).await?);
            return self.ask("a write", || store.put_opts(&key, bytes.clone().into(), options.clone())).await.map(drop);
        }
        let mut upload = self.ask("a write", || store.put_multipart_opts(&key, attributes.clone().into())).await?;
        let uploaded = self.put_parts(path, &mut *upload, mode).await;
        if uploaded.is_err() {
            _ = upload.abort().await;
        }
        uploaded
    }

    async fn put_parts(&self, path: &Path, upload: &mut dyn MultipartUpload, mode: PutMode) -> io::Result<()> {
        let failed = |cause| explain(&self.bucket, "a write", cause);
        let mut file = tokio::fs::File::open(path).await?;
        let length = file.metadata().await?.len();
        let part_bytes = PART_BYTES.max(length.div_ceil(MAX_PARTS));
        for _ in 0..length.div_ceil(part_bytes) {
            let mut part = Vec::with_capacity(part_bytes as usize);
            (&mut file).take(part_bytes).read_to_end(&mut part).await?;
            upload.put_part(part.into()).await.map_err(failed)?;
        }
        // An upload in parts takes no condition, so the object is looked at once more just before it is replaced.
        let is_as_expected = match (mode, self.head().await?) {
            (PutMode::Create, now) => now.is_none(),
            (PutMode::Update(earlier), now) => now.is_none_or(|now| now.tag == earlier.e_tag),
            (PutMode::Overwrite, _) => true,
        };
        if is_as_expected {
            upload.complete().await.map(drop).map_err(failed)
        } else {
            Err(ErrorKind::AlreadyExists.into())
        }
    }

    pub async fn copy_to(&self, other: &Self) -> io::Result<()> {
        let ((store, key), target) = (self.store_and_key()?, other.key()?);
        self.ask("a write", || store.copy(&key, &target)).await
    }

    pub async fn remove(&self) -> io::Result<()> {
        let (store, key) = self.store_and_key()?;
        self.ask("a deletion", || store.delete(&key)).await
    }

    /// All objects under this prefix, in the order of their keys. It holds one page at a time, and an error is the last item.
    pub fn list(self) -> BoxStream<'static, io::Result<Listed>> {
        let pages = stream::try_unfold((self, Some(PaginatedListOptions::default())), async |(prefix, options)| {
            let Some(options) = options else { return io::Result::Ok(None) };
            let folder = prefix.as_folder()?;
            let page = prefix.page(&folder, options).await?;
            let next =
                page.page_token.map(|token| PaginatedListOptions { page_token: Some(token), ..Default::default() });
            let listed = move |meta: ObjectMeta| Listed {
                name: meta.location.as_ref().strip_prefix(&folder).unwrap_or_default().into(),
                length: meta.size,
                modified: meta.last_modified.into(),
            };
            Ok(Some((stream::iter(page.result.objects).map(listed).map(Ok), (prefix, next))))
        });
        pages.try_flatten().boxed()
    }

    /// The file names of the first objects beside this one whose keys start with its own, and whether those are all.
    pub async fn names_starting_alike(&self, count: usize) -> io::Result<(Vec<String>, bool)> {
        let options = PaginatedListOptions { delimiter: Some("/".into()), max_keys: Some(count), ..Default::default() };
        let page = self.page(self.key()?.as_ref(), options).await?;
        let names = page.result.objects.iter().filter_map(|object| object.location.filename().map(Into::into));
        Ok((names.collect(), page.page_token.is_none()))
    }

    /// What the keys under this prefix start with.
    fn as_folder(&self) -> io::Result<String> {
        self.key().map(|key| if key.as_ref().is_empty() { String::new() } else { format!("{key}/") })
    }

    async fn page(&self, prefix: &str, options: PaginatedListOptions) -> io::Result<PaginatedListResult> {
        let (store, prefix) = (client(&self.bucket)?, Some(prefix).filter(|prefix| !prefix.is_empty()));
        self.ask("a listing", || store.list_paginated(prefix, options.clone())).await
    }

    pub async fn check_readable(&self) -> io::Result<()> {
        let options = PaginatedListOptions { max_keys: Some(1), ..Default::default() };
        self.check(self.page(&self.as_folder()?, options)).await.map(drop)
    }

    /// A store hides from those who may not list whether a key is free, so a writer must be able to list too.
    pub async fn check_writable(&self) -> io::Result<()> {
        self.check_readable().await?;
        let (store, probe) = self.at(self.address.join(".seggate-check")).store_and_key()?;
        let write = async {
            self.ask("a write", || store.put(&probe, Bytes::new().into())).await?;
            _ = retry_on_disconnect(|| store.delete(&probe)).await;
            Ok(())
        };
        self.check(write).await
    }

    async fn check<T>(&self, call: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        let why = format!("has not been reached within {CHECK_PATIENCE:?}; check AWS_ENDPOINT_URL, and the keys");
        tokio::time::timeout(CHECK_PATIENCE, call).await.map_err(|_| failure(&self.bucket, &why))?
    }

    /// `action` names the call in an error, as in "a write".
    async fn ask<T, Call>(&self, action: &str, call: impl Fn() -> Call) -> io::Result<T>
    where
        Call: Future<Output = object_store::Result<T>>,
    {
        retry_on_disconnect(call).await.map_err(|cause| explain(&self.bucket, action, cause))
    }
}

fn invalid_address() -> io::Error {
    let why = "a bucket's path is like s3://bucket/prefix, in UTF-8 with no control character";
    io::Error::new(ErrorKind::InvalidFilename, why)
}

impl Head {
    fn new(meta: ObjectMeta, attributes: &Attributes) -> Self {
        let mark = attributes.get(&MARK).and_then(|text| BASE64_STANDARD.decode(text.as_bytes()).ok());
        Self { length: meta.size, tag: meta.e_tag, mark }
    }
}
