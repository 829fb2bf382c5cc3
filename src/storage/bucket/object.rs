//! One key or prefix of a bucket.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::future::try_join_all;
use object_store::aws::AmazonS3;
use object_store::list::{PaginatedListOptions, PaginatedListResult, PaginatedListStore};
use object_store::path::Path as Key;
use object_store::{
    Attribute, Attributes, GetOptions, MultipartUpload, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, PutOptions,
    UpdateVersion,
};

use super::client::{client, despite_breaks, explain, failure, wait};

const SCHEME: &str = "s3://";
const MARK: Attribute = Attribute::Metadata(std::borrow::Cow::Borrowed("seggate"));
/// A longer file is uploaded in parts of this length, or of the length that makes S3's most parts enough.
const PART_BYTES: u64 = 8 << 20;
const MAX_PARTS: u64 = 10_000;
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
        let head = || self.store.get_opts(&self.key, GetOptions { head: true, ..GetOptions::default() });
        match self.ask("a read", head).await {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            found => found.map(|found| Some(Head::new(found.meta, &found.attributes))),
        }
    }

    /// As much of this range as it holds. With a `tag`, it fails if the object has become another.
    pub(super) fn read(&self, range: Range<u64>, tag: Option<String>) -> io::Result<(Head, Bytes)> {
        let options = GetOptions { range: Some(range.into()), if_match: tag, ..GetOptions::default() };
        let read = || async {
            let found = self.store.get_opts(&self.key, options.clone()).await?;
            Ok((Head::new(found.meta.clone(), &found.attributes), found.bytes().await?))
        };
        wait(self.ask("a read", read))
    }

    /// Replaces whatever is there.
    pub fn upload(&self, file: &Path) -> io::Result<()> {
        wait(self.put(file, Attributes::new(), PutMode::Overwrite))
    }

    /// Fails with [`ErrorKind::AlreadyExists`] unless the object is still the `earlier` one, or is still missing.
    /// After a broken connection, that may be this very upload's doing.
    pub fn upload_over(&self, earlier: Option<&Head>, file: &Path, mark: &[u8]) -> io::Result<()> {
        let mode = earlier
            .map_or(PutMode::Create, |head| PutMode::Update(UpdateVersion { e_tag: head.tag.clone(), version: None }));
        wait(self.put(file, Attributes::from_iter([(MARK, BASE64_STANDARD.encode(mark))]), mode))
    }

    async fn put(&self, path: &Path, mut attributes: Attributes, mode: PutMode) -> io::Result<()> {
        let media_type = mime_guess::from_path(self.key.as_ref()).first_or_octet_stream();
        attributes.insert(Attribute::ContentType, media_type.to_string().into());
        if path.metadata()?.len() <= PART_BYTES {
            let options = PutOptions { mode, attributes, ..PutOptions::default() };
            let bytes = Bytes::from(std::fs::read(path)?);
            let put = || self.store.put_opts(&self.key, bytes.clone().into(), options.clone());
            return self.ask("a write", put).await.map(drop);
        }
        let begin = || self.store.put_multipart_opts(&self.key, attributes.clone().into());
        let mut upload = self.ask("a write", begin).await?;
        let uploaded = self.put_parts(File::open(path)?, &mut *upload, mode).await;
        if uploaded.is_err() {
            _ = upload.abort().await;
        }
        uploaded
    }

    async fn put_parts(&self, file: File, upload: &mut dyn MultipartUpload, mode: PutMode) -> io::Result<()> {
        let failed = |cause| explain(&self.bucket, "a write", cause);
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
        wait(self.ask("a write", || self.store.copy(&self.key, &other.key)))
    }

    pub fn remove(&self) -> io::Result<()> {
        wait(self.ask("a deletion", || self.store.delete(&self.key)))
    }

    /// All objects under this prefix, in the order of their keys. It holds one page at a time, and an error is the last item.
    pub fn list(self) -> impl Iterator<Item = io::Result<Listed>> + Send {
        let folder = self.as_folder();
        let mut next = Some(PaginatedListOptions::default());
        let next_page = move || {
            let page = match wait(self.page(&folder, next.take()?)) {
                Ok(page) => page,
                Err(cause) => return Some(vec![Err(cause)]),
            };
            next = page.page_token.map(|token| PaginatedListOptions { page_token: Some(token), ..Default::default() });
            let listed = |meta: ObjectMeta| Listed {
                name: meta.location.as_ref().strip_prefix(&folder).unwrap_or_default().into(),
                length: meta.size,
                modified: meta.last_modified.into(),
            };
            Some(page.result.objects.into_iter().map(listed).map(Ok).collect())
        };
        std::iter::from_fn(next_page).flatten()
    }

    /// The file names of the first objects beside it whose keys start with its own, and whether those are all.
    pub fn names_starting_alike(&self, count: usize) -> io::Result<(Vec<String>, bool)> {
        let options = PaginatedListOptions { delimiter: Some("/".into()), max_keys: Some(count), ..Default::default() };
        let page = wait(self.page(self.key.as_ref(), options))?;
        let names = page.result.objects.iter().filter_map(|object| object.location.filename().map(Into::into));
        Ok((names.collect(), page.page_token.is_none()))
    }

    /// What the keys under it start with.
    fn as_folder(&self) -> String {
        if self.key.as_ref().is_empty() { String::new() } else { format!("{}/", self.key) }
    }

    async fn page(&self, prefix: &str, options: PaginatedListOptions) -> io::Result<PaginatedListResult> {
        let prefix = Some(prefix).filter(|prefix| !prefix.is_empty());
        self.ask("a listing", || self.store.list_paginated(prefix, options.clone())).await
    }

    pub fn check_readable(&self) -> io::Result<()> {
        let options = PaginatedListOptions { max_keys: Some(1), ..Default::default() };
        self.check(async { self.page(&self.as_folder(), options).await.map(drop) })
    }

    /// A store hides from those who may not list whether a key is free, so a writer must be able to list too.
    pub fn check_writable(&self) -> io::Result<()> {
        self.check_readable()?;
        let probe = Key::from_iter(self.key.parts().chain([".seggate-check".into()]));
        self.check(async {
            self.ask("a write", || self.store.put(&probe, Bytes::new().into())).await?;
            _ = despite_breaks(|| self.store.delete(&probe)).await;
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

    /// `action` names the call in an error, as in "a write".
    async fn ask<T, Call>(&self, action: &str, call: impl Fn() -> Call) -> io::Result<T>
    where
        Call: Future<Output = object_store::Result<T>>,
    {
        despite_breaks(call).await.map_err(|cause| explain(&self.bucket, action, cause))
    }
}

impl Head {
    fn new(meta: ObjectMeta, attributes: &Attributes) -> Self {
        let mark = attributes.get(&MARK).and_then(|text| BASE64_STANDARD.decode(text.as_bytes()).ok());
        Self { length: meta.size, tag: meta.e_tag, mark }
    }
}
