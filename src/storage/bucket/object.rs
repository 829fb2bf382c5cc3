//! One key or prefix of a bucket.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use object_store::aws::AmazonS3;
use object_store::list::{PaginatedListOptions, PaginatedListResult, PaginatedListStore};
use object_store::path::Path as Key;
use object_store::{Attribute, Attributes, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt};

use super::client::{TagForm, client, explain, retry_on_disconnect};
use crate::storage::disk::Listed;

const SCHEME: &str = "s3://";
pub(super) const MARK: Attribute = Attribute::Metadata(std::borrow::Cow::Borrowed("seggate"));

#[derive(Clone, PartialEq)]
pub struct Object {
    /// `s3://bucket/key`. A key is taken as it is written: `%20` is three letters.
    address: PathBuf,
    pub(super) bucket: Arc<str>,
}

/// What a bucket says of an object.
#[derive(Default)]
pub struct Head {
    pub length: u64,
    pub tag: Option<String>,
    pub(super) attributes: Attributes,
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

    pub(super) fn store_and_key(&self) -> io::Result<(AmazonS3, Key)> {
        Ok((client(&self.bucket)?.store.clone(), self.key()?))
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
    pub(super) fn as_folder(&self) -> io::Result<String> {
        self.key().map(|key| if key.as_ref().is_empty() { String::new() } else { format!("{key}/") })
    }

    pub(super) async fn page(&self, prefix: &str, options: PaginatedListOptions) -> io::Result<PaginatedListResult> {
        let (store, prefix) = (client(&self.bucket)?.store.clone(), Some(prefix).filter(|prefix| !prefix.is_empty()));
        self.ask("a listing", || store.list_paginated(prefix, options.clone())).await
    }

    /// `action` names the call in an error, as in "a write".
    pub(super) async fn ask<T, Call>(&self, action: &str, call: impl Fn() -> Call) -> io::Result<T>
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
        Self { length: meta.size, tag: meta.e_tag, attributes: attributes.clone() }
    }

    pub fn mark(&self) -> Option<Vec<u8>> {
        BASE64_STANDARD.decode(self.attribute(&MARK)?).ok()
    }

    pub(super) fn attribute(&self, name: &Attribute) -> Option<&str> {
        self.attributes.get(name).map(AsRef::as_ref)
    }

    pub(super) fn bare_tag(&self) -> Option<&str> {
        self.tag.as_deref().map(|tag| TagForm::Bare.of(tag))
    }
}
