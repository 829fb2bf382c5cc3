//! One key or prefix of a bucket.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::future::try_join_all;
use object_store::aws::AmazonS3;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path as Key;
use object_store::{
    Attribute, Attributes, GetOptions, MultipartUpload, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, PutOptions,
    UpdateVersion,
};

use super::client::{client, explain, failure, wait};

const SCHEME: &str = "s3://";
const MARK: Attribute = Attribute::Metadata(std::borrow::Cow::Borrowed("seggate"));
/// A longer file is uploaded in parts of this length, or of the length that makes S3's most parts enough.
const PART_BYTES: u64 = 8 << 20;
const MAX_PARTS: u64 = 10_000;
const PAGE: usize = 1000;
/// At the start, a store that does not answer is more likely misspelt than restarting.
const CHECK_PATIENCE: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Object {
    store: AmazonS3,
    bucket: String,
    key: Key,
}

/// What a bucket says of an object.
pub struct Head {
    pub length: u64,
    pub tag: Option<String>,
    pub mark: Option<Vec<u8>>,
}

/// An object under a prefix.
pub struct Listed {
    /// Its key, less the prefix and the slash after that.
    pub name: String,
    pub length: u64,
    pub modified: SystemTime,
}

pub fn is_in_bucket(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().starts_with(SCHEME.as_bytes())
}

impl Object {
    /// A key is taken as it is written: `%20` is three letters.
    pub fn at(path: &Path) -> io::Result<Self> {
        let invalid = || {
            io::Error::new(
                ErrorKind::InvalidFilename,
                "a bucket's path is like s3://bucket/prefix, in UTF-8 with no control character",
            )
        };
        let address = path.to_str().and_then(|text| text.strip_prefix(SCHEME)).ok_or_else(invalid)?;
        let (bucket, key) = address.split_once('/').unwrap_or((address, ""));
        if bucket.is_empty() || !bucket.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte)) {
            return Err(invalid());
        }
        Ok(Self { key: Key::parse(key).map_err(|_| invalid())?, store: client(bucket)?, bucket: bucket.into() })
    }

    pub fn head(&self) -> io::Result<Option<Head>> {
        wait(self.ask_head())
    }

    /// They are asked for together.
    pub fn heads(objects: &[Self]) -> io::Result<Vec<Option<Head>>> {
        wait(try_join_all(objects.iter().map(Self::ask_head)))
    }

    async fn ask_head(&self) -> io::Result<Option<Head>> {
        if self.key.as_ref().is_empty() {
            return Ok(None);
        }
        match self.store.get_opts(&self.key, GetOptions { head: true, ..GetOptions::default() }).await {
            Ok(found) => Ok(Some(Head::new(found.meta, &found.attributes))),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(cause) => Err(self.explain("a read", cause)),
        }
    }

    /// As much of this range as it holds. With a `tag`, it fails if the object has become another.
    pub(super) fn read(&self, range: Range<u64>, tag: Option<String>) -> io::Result<(Head, Bytes)> {
        let options = GetOptions { range: Some(range.into()), if_match: tag, ..GetOptions::default() };
        let read = async {
            let found = self.store.get_opts(&self.key, options).await?;
            Ok((Head::new(found.meta.clone(), &found.attributes), found.bytes().await?))
        };
        wait(async { read.await.map_err(|cause| self.explain("a read", cause)) })
    }

    /// Replaces whatever is there.
    pub fn upload(&self, file: &Path) -> io::Result<()> {
        wait(self.put(file, Attributes::new(), PutMode::Overwrite))
    }

    /// Fails with [`ErrorKind::AlreadyExists`] unless the object is still the `earlier` one, or is still missing.
    pub fn upload_over(&self, earlier: Option<&Head>, file: &Path, mark: &[u8]) -> io::Result<()> {
        let mode = earlier
            .map_or(PutMode::Create, |head| PutMode::Update(UpdateVersion { e_tag: head.tag.clone(), version: None }));
        wait(self.put(file, Attributes::from_iter([(MARK, BASE64_STANDARD.encode(mark))]), mode))
    }

    async fn put(&self, path: &Path, mut attributes: Attributes, mode: PutMode) -> io::Result<()> {
        let media_type = mime_guess::from_path(self.key.as_ref()).first_or_octet_stream();
        attributes.insert(Attribute::ContentType, media_type.to_string().into());
        let failed = |cause| self.explain("a write", cause);
        if path.metadata()?.len() <= PART_BYTES {
            let options = PutOptions { mode, attributes, ..PutOptions::default() };
            return self
                .store
                .put_opts(&self.key, std::fs::read(path)?.into(), options)
                .await
                .map(drop)
                .map_err(failed);
        }
        let mut upload = self.store.put_multipart_opts(&self.key, attributes.into()).await.map_err(failed)?;
        let uploaded = self.put_parts(File::open(path)?, &mut *upload, mode).await;
        if uploaded.is_err() {
            _ = upload.abort().await;
        }
        uploaded
    }

    async fn put_parts(&self, file: File, upload: &mut dyn MultipartUpload, mode: PutMode) -> io::Result<()> {
        let failed = |cause| self.explain("a write", cause);
        let length = file.metadata()?.len();
        let part_bytes = PART_BYTES.max(length.div_ceil(MAX_PARTS));
        for _ in 0..length.div_ceil(part_bytes) {
            let mut part = Vec::with_capacity(part_bytes as usize);
            (&file).take(part_bytes).read_to_end(&mut part)?;
            upload.put_part(part.into()).await.map_err(failed)?;
        }
        // An upload in parts takes no condition, so the object is looked at once more just before it is replaced.
        let is_as_expected = match (mode, self.ask_head().await?) {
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

    pub fn copy_to(&self, other: &Self) -> io::Result<()> {
        wait(async { self.store.copy(&self.key, &other.key).await.map_err(|cause| self.explain("a write", cause)) })
    }

    pub fn remove(&self) -> io::Result<()> {
        wait(async { self.store.delete(&self.key).await.map_err(|cause| self.explain("a deletion", cause)) })
    }

    /// All objects under this prefix, in the order of their keys. It holds one page at a time, and an error is the last item.
    pub fn list(self) -> impl Iterator<Item = io::Result<Listed>> + Send {
        let mut pages = self.store.list(Some(&self.key)).ready_chunks(PAGE);
        let next_page = move || {
            wait(async { Ok(pages.next().await) }).unwrap_or_else(|cause| {
                Some(vec![Err(object_store::Error::Generic { store: "S3", source: cause.into() })])
            })
        };
        let listed = move |meta: ObjectMeta, prefix: &str| Listed {
            name: meta.location.as_ref().strip_prefix(prefix).unwrap_or_default().trim_start_matches('/').into(),
            length: meta.size,
            modified: meta.last_modified.into(),
        };
        let items = std::iter::from_fn(next_page)
            .flatten()
            .scan(false, |has_failed, item| (!std::mem::replace(has_failed, item.is_err())).then_some(item));
        items.map(move |item| {
            item.map(|meta| listed(meta, self.key.as_ref())).map_err(|cause| self.explain("a listing", cause))
        })
    }

    /// The file names of the first objects beside it whose keys start with its own, and whether those are all.
    pub fn names_starting_alike(&self, count: usize) -> io::Result<(Vec<String>, bool)> {
        wait(self.first_page(count))
    }

    async fn first_page(&self, count: usize) -> io::Result<(Vec<String>, bool)> {
        let options = PaginatedListOptions { delimiter: Some("/".into()), max_keys: Some(count), ..Default::default() };
        let page = self
            .store
            .list_paginated(Some(self.key.as_ref()), options)
            .await
            .map_err(|cause| self.explain("a listing", cause))?;
        let names = page.result.objects.iter().filter_map(|object| object.location.filename().map(Into::into));
        Ok((names.collect(), page.page_token.is_none()))
    }

    pub fn check_readable(&self) -> io::Result<()> {
        self.check(async {
            let prefix = Some(&self.key).filter(|key| !key.as_ref().is_empty()).map(|key| format!("{key}/"));
            let options = PaginatedListOptions { max_keys: Some(1), ..Default::default() };
            self.store
                .list_paginated(prefix.as_deref(), options)
                .await
                .map(drop)
                .map_err(|cause| self.explain("a listing", cause))
        })
    }

    /// A store hides from those who may not list whether a key is free, so a writer must be able to list too.
    pub fn check_writable(&self) -> io::Result<()> {
        self.check_readable()?;
        let probe = Key::from_iter(self.key.parts().chain([".seggate-check".into()]));
        self.check(async {
            self.store.put(&probe, Bytes::new().into()).await.map_err(|cause| self.explain("a write", cause))?;
            _ = self.store.delete(&probe).await;
            Ok(())
        })
    }

    fn check(&self, call: impl Future<Output = io::Result<()>> + Send) -> io::Result<()> {
        let silent = |_| {
            failure(
                &self.bucket,
                &format!("has not been reached within {CHECK_PATIENCE:?}; check AWS_ENDPOINT_URL, and the keys"),
            )
        };
        wait(async { tokio::time::timeout(CHECK_PATIENCE, call).await.map_err(silent)? })
    }

    fn explain(&self, action: &str, cause: object_store::Error) -> io::Error {
        explain(&self.bucket, action, cause)
    }
}

impl Head {
    fn new(meta: ObjectMeta, attributes: &Attributes) -> Self {
        let mark = attributes.get(&MARK).and_then(|text| BASE64_STANDARD.decode(text.as_bytes()).ok());
        Self { length: meta.size, tag: meta.e_tag, mark }
    }
}
