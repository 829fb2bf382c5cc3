//! A model's files as they were at one moment. The digest and every session come from these same bytes, whatever
//! happens to the originals meanwhile.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, ensure};
use bytes::Bytes;
use seggate_vision::digest::sha256;
use tempfile::TempDir;

pub struct Snapshot {
    /// Where the graph was read from.
    pub(super) original: PathBuf,
    pub(super) graph: Bytes,
    /// The graph's SHA-256, or with weights in other files, the SHA-256 of the digests of all the files.
    pub digest: String,
    /// With weights in other files, a copy of all the files. ONNX Runtime maps weights into memory, so writing over
    /// the originals would change a running model, or crash the process.
    copy: Option<TempDir>,
}

impl Snapshot {
    /// `weight_files` are the locations that `graph` names, counted from its folder. This blocks.
    pub fn take(original: &Path, graph: Bytes, weight_files: &BTreeSet<String>) -> anyhow::Result<Self> {
        let mut snapshot = Self { original: original.into(), digest: sha256(&graph[..])?, graph, copy: None };
        if weight_files.is_empty() {
            return Ok(snapshot);
        }
        let no_room = || format!("its files cannot be copied to {} (TMPDIR)", std::env::temp_dir().display());
        let folder = tempfile::Builder::new().prefix("seggate-model-").tempdir().with_context(no_room)?;
        fs::write(snapshot.path_in(&folder), &snapshot.graph).with_context(no_room)?;
        let mut digests = snapshot.digest;
        for name in weight_files {
            // A model may be a stranger's, so it cannot name a file outside its folder.
            let is_inward = |part| matches!(part, Component::Normal(_) | Component::CurDir);
            ensure!(Path::new(name).components().all(is_inward), "its weights, {name:?}, lie outside its folder");
            let (source, target) = (original.with_file_name(name), folder.path().join(name));
            ensure!(source.is_file(), "its weights, {name:?}, are missing");
            let mut weights = File::open(source).with_context(|| format!("its weights, {name:?}, cannot be read"))?;
            let copy = target.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create(&target));
            copy.and_then(|mut copy| std::io::copy(&mut weights, &mut copy)).with_context(no_room)?;
            digests += &sha256(File::open(target)?)?;
        }
        (snapshot.digest, snapshot.copy) = (sha256(digests.as_bytes())?, Some(folder));
        Ok(snapshot)
    }

    /// The copy of the graph that has the weights beside it, if the model needs one.
    pub(super) fn copied_graph(&self) -> Option<PathBuf> {
        self.copy.as_ref().map(|folder| self.path_in(folder))
    }

    fn path_in(&self, folder: &TempDir) -> PathBuf {
        folder.path().join(self.original.file_name().unwrap_or_default())
    }
}
