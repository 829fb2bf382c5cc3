//! Writing an object, whole or in parts, and only over the object that its writer has seen.

use std::borrow::Cow;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use object_store::multipart::{MultipartStore, PartId};
use object_store::{
    Attribute, Attributes, HeaderMap, HeaderValue, MultipartId, ObjectStore, PutMode, PutOptions, UpdateVersion,
};
use reqwest::header::{IF_MATCH, IF_NONE_MATCH};
use tokio::io::{AsyncReadExt, AsyncSeekExt};
use uuid::Uuid;

use super::client::changed_meanwhile;
use super::object::{Head, MARK, Object};
use super::transport::COMPLETION_HEADERS;

/// A longer file is uploaded in parts of this length, or of the length that makes S3's most parts enough.
const PART_BYTES: u64 = 8 << 20;
const MAX_PARTS: u64 = 10_000;
/// An upload in parts knows its own object by this, if the reply to its completion is lost.
const UPLOAD_ID: Attribute = Attribute::Metadata(Cow::Borrowed("seggate-upload"));
/// The ETag of a copy's original. The copy's own differs if it is encrypted, or has other parts.
const ORIGINAL_TAG: Attribute = Attribute::Metadata(Cow::Borrowed("seggate-copy-of"));

#[derive(Clone, Copy)]
enum Contents<'a> {
    Bytes(&'a [u8]),
    File(&'a Path),
    /// The object as it was when it had this head.
    Object(&'a Object, &'a Head),
}

/// What must lie under a key for a write to succeed.
#[derive(Clone, Copy)]
enum Expected<'a> {
    Anything,
    Nothing,
    Object(&'a Head),
}

impl Object {
    /// Replaces whatever is there.
    pub async fn upload(&self, file: &Path) -> io::Result<()> {
        self.put(Contents::File(file), self.media_type(), Expected::Anything).await
    }

    /// Replaces whatever is there.
    pub async fn write(&self, bytes: &[u8]) -> io::Result<()> {
        self.put(Contents::Bytes(bytes), self.media_type(), Expected::Anything).await
    }

    /// Fails with [`ErrorKind::AlreadyExists`] unless the object is still the `earlier` one, or is still missing.
    /// After a broken connection, that may be this very upload's doing.
    pub async fn upload_over(&self, earlier: Option<&Head>, file: &Path, mark: &[u8]) -> io::Result<()> {
        let mut attributes = self.media_type();
        attributes.insert(MARK, BASE64_STANDARD.encode(mark).into());
        self.put(Contents::File(file), attributes, earlier.map_or(Expected::Nothing, Expected::Object)).await
    }

    /// Fails with [`ErrorKind::AlreadyExists`] if this object no longer has this `head`, or the `target` is taken.
    /// The bytes pass through this machine, because few stores take both conditions on a copy of their own.
    pub async fn copy_to_vacant(&self, head: &Head, target: &Self) -> io::Result<()> {
        let mut attributes = head.attributes.clone();
        attributes.insert(ORIGINAL_TAG, head.bare_tag().unwrap_or_default().to_owned().into());
        target.put(Contents::Object(self, head), attributes, Expected::Nothing).await
    }

    fn media_type(&self) -> Attributes {
        let media_type = mime_guess::from_path(self.address()).first_or_octet_stream();
        Attributes::from_iter([(Attribute::ContentType, media_type.to_string())])
    }

    async fn put(&self, contents: Contents<'_>, attributes: Attributes, expected: Expected<'_>) -> io::Result<()> {
        let (length, mode) = (contents.length()?, self.mode_for(expected).await?);
        if length > PART_BYTES {
            return self.put_in_parts(contents, attributes, expected, &mode).await;
        }
        let ((store, key), bytes) = (self.store_and_key()?, contents.read(0..length).await?);
        if mode == PutMode::Overwrite {
            self.look_for(expected).await?;
        }
        let options = PutOptions { mode, attributes, ..PutOptions::default() };
        self.ask("a write", || store.put_opts(&key, bytes.clone().into(), options.clone())).await.map(drop)
    }

    /// A plain overwrite where the store lacks the condition.
    async fn mode_for(&self, expected: Expected<'_>) -> io::Result<PutMode> {
        let mode = match expected {
            Expected::Anything => None,
            Expected::Nothing => self.conditions().await?.on_creating.then_some(PutMode::Create),
            Expected::Object(head) => (self.conditions().await?.on_replacing.zip(head.tag.as_deref()))
                .map(|(form, tag)| PutMode::Update(UpdateVersion { e_tag: Some(form.of(tag).into()), version: None })),
        };
        Ok(mode.unwrap_or(PutMode::Overwrite))
    }

    /// A look just before a write stands in for a condition that the store may not keep to.
    async fn look_for(&self, expected: Expected<'_>) -> io::Result<()> {
        let is_as_expected = match expected {
            Expected::Anything => true,
            Expected::Nothing => self.head().await?.is_none(),
            Expected::Object(earlier) => self.head().await?.is_some_and(|now| now.tag == earlier.tag),
        };
        if is_as_expected { Ok(()) } else { Err(changed_meanwhile()) }
    }

    async fn put_in_parts(
        &self,
        contents: Contents<'_>,
        mut attributes: Attributes,
        expected: Expected<'_>,
        mode: &PutMode,
    ) -> io::Result<()> {
        let ((store, key), own_id) = (self.store_and_key()?, Uuid::new_v4().to_string());
        attributes.insert(UPLOAD_ID, own_id.clone().into());
        let id = self.ask("a write", || store.create_multipart_opts(&key, attributes.clone().into())).await?;
        let upload = async {
            let parts = self.put_parts(&id, contents).await?;
            self.look_for(expected).await?;
            let Err(cause) = self.complete(&id, &parts, mode).await else { return Ok(()) };
            // A completion whose reply is lost is repeated, and by then the store has forgotten the upload.
            let has_arrived = self.head().await?.is_some_and(|head| head.attribute(&UPLOAD_ID) == Some(&own_id));
            if has_arrived { Ok(()) } else { Err(cause) }
        };
        let uploaded = upload.await;
        if uploaded.is_err()
            && let Err(cause) = self.ask("the abort of an upload", || store.abort_multipart(&key, &id)).await
            && cause.kind() != ErrorKind::NotFound
        {
            tracing::warn!("the parts of a failed upload to {:?} stay: {cause}", self.address());
        }
        uploaded
    }

    async fn put_parts(&self, id: &MultipartId, contents: Contents<'_>) -> io::Result<Vec<PartId>> {
        let ((store, key), length) = (self.store_and_key()?, contents.length()?);
        let part_bytes = PART_BYTES.max(length.div_ceil(MAX_PARTS));
        let mut parts = Vec::new();
        for (index, start) in (0..length).step_by(part_bytes as usize).enumerate() {
            let bytes = contents.read(start..length.min(start + part_bytes)).await?;
            parts.push(self.ask("a write", || store.put_part(&key, id, index, bytes.clone().into())).await?);
        }
        Ok(parts)
    }

    async fn complete(&self, id: &MultipartId, parts: &[PartId], mode: &PutMode) -> io::Result<()> {
        let (store, key) = self.store_and_key()?;
        let condition = match mode {
            PutMode::Overwrite => None,
            PutMode::Create => Some((IF_NONE_MATCH, HeaderValue::from_static("*"))),
            PutMode::Update(earlier) => earlier.e_tag.as_ref().and_then(|tag| Some((IF_MATCH, tag.parse().ok()?))),
        };
        let complete = || self.ask("a write", || store.complete_multipart(&key, id, parts.to_vec()));
        match COMPLETION_HEADERS.scope(HeaderMap::from_iter(condition), complete()).await {
            // Some stores take a condition only on an object that is written whole.
            Err(cause) if cause.kind() == ErrorKind::Unsupported => complete().await.map(drop),
            completed => completed.map(drop),
        }
    }
}

impl Head {
    /// Whether [`Object::copy_to_vacant`] made this object from the `original`.
    pub fn is_copy_of(&self, original: &Self) -> bool {
        let has_its_tag = original.bare_tag().is_some_and(|tag| self.attribute(&ORIGINAL_TAG) == Some(tag));
        has_its_tag && self.length == original.length
    }
}

impl Contents<'_> {
    fn length(self) -> io::Result<u64> {
        Ok(match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::File(path) => path.metadata()?.len(),
            Self::Object(_, head) => head.length,
        })
    }

    /// The range lies within the contents' length.
    async fn read(self, range: Range<u64>) -> io::Result<Bytes> {
        let length = range.end - range.start;
        let bytes = match self {
            _ if length == 0 => Bytes::new(),
            Self::Bytes(bytes) => Bytes::copy_from_slice(&bytes[range.start as usize..range.end as usize]),
            Self::File(path) => {
                let (mut file, mut bytes) = (tokio::fs::File::open(path).await?, Vec::with_capacity(length as usize));
                file.seek(io::SeekFrom::Start(range.start)).await?;
                file.take(length).read_to_end(&mut bytes).await?;
                bytes.into()
            }
            Self::Object(object, head) => match object.read(range, head.tag.clone()).await {
                // A store may find the range past the end of a new object before it compares the ETags.
                Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => return Err(changed_meanwhile()),
                read => read?.1,
            },
        };
        if bytes.len() as u64 == length { Ok(bytes) } else { Err(ErrorKind::UnexpectedEof.into()) }
    }
}
