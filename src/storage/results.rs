//! The files of one result, from their drafts to their places. Every way in stores through this.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use seggate_engine::tasks::blocking;
use seggate_vision::error::{Code, Result};
use uuid::Uuid;

use super::draft::{Claim, Draft};
use super::expiring::ExpiringResults;
use super::outputs::Outputs;
use super::relative_path::RelativePath;

/// What a file is to its result. Files are put in place in this order, so the later ones vouch for the earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// This and the next keep the overlay in its place on a map.
    WorldFile,
    GdalMetadata,
    /// The boxes as text, which go with an overlay under the outputs folder.
    Boxes,
    Events,
    Tracks,
    Counts,
    /// A line for each picture or frame.
    Lines,
    /// The result picture or video.
    Overlay,
    /// The GeoJSON, or the labels that `format` asks for.
    Labels,
}

/// A whole file: its role, what follows the stem in its name, and its bytes.
pub type NewFile = (Role, &'static str, Vec<u8>);

pub struct ResultStore {
    place: Place,
    /// Files that are written bit by bit.
    drafts: Vec<(Role, RelativePath, Draft)>,
    /// Files that are whole in memory.
    whole: Vec<(Role, RelativePath, Vec<u8>)>,
    after_commit: Option<Box<dyn FnOnce() + Send + Sync>>,
}

enum Place {
    /// Under the input's own name, where the next result of that input replaces it.
    BesideInput { outputs: Outputs, stem: RelativePath, claim: Claim, private_copy: Option<Arc<ExpiringResults>> },
    /// Under names that nobody can guess.
    Expiring { results: Arc<ExpiringResults>, overlay_id: Uuid },
    /// In a job's own folder, each named by its role.
    Job { outputs: Outputs, folder: RelativePath, max_bytes: u64 },
}

/// The paths of a result's files under the outputs folder.
#[derive(Default)]
pub struct Stored(pub Vec<(Role, RelativePath)>);

impl Role {
    /// The field of a reply that gives such a file's address.
    pub fn url_field(self) -> Option<&'static str> {
        Some(match self {
            Self::WorldFile => "world_file_url",
            Self::GdalMetadata => "aux_xml_url",
            Self::Boxes => return None,
            Self::Events => "events_url",
            Self::Tracks => "tracks_url",
            Self::Counts => "counts_url",
            Self::Lines => "lines_url",
            Self::Overlay => "overlay_url",
            Self::Labels => "result_url",
        })
    }

    /// What a job calls such a file. GDAL finds the files that place a picture by the picture's stem.
    fn stem(self) -> &'static str {
        match self {
            Self::Overlay | Self::WorldFile | Self::GdalMetadata => "overlay",
            Self::Boxes => "boxes",
            Self::Events => "events",
            Self::Tracks => "tracks",
            Self::Counts => "counts",
            Self::Lines => "lines",
            Self::Labels => "result",
        }
    }
}

impl Stored {
    pub fn get(&self, role: Role) -> Option<&RelativePath> {
        self.0.iter().find(|(own, _)| *own == role).map(|(_, name)| name)
    }
}

impl ResultStore {
    /// Each file is named by the `stem` and its suffix.
    pub fn beside_input(outputs: &Outputs, stem: RelativePath, claim: Claim) -> Self {
        Self::at(Place::BesideInput { outputs: outputs.clone(), stem, claim, private_copy: None })
    }

    /// The next request for this input may replace what the store keeps. So the overlay is also kept among `results`,
    /// under a name that nobody else knows, and that is the name which [`Self::commit`] gives.
    pub fn with_private_copy(mut self, results: &Arc<ExpiringResults>) -> Self {
        if let Place::BesideInput { private_copy, .. } = &mut self.place {
            *private_copy = Some(Arc::clone(results));
        }
        self
    }

    pub fn expiring(results: &Arc<ExpiringResults>) -> Self {
        Self::at(Place::Expiring { results: Arc::clone(results), overlay_id: Uuid::new_v4() })
    }

    pub fn of_job(outputs: &Outputs, folder: RelativePath, max_bytes: u64) -> Self {
        Self::at(Place::Job { outputs: outputs.clone(), folder, max_bytes })
    }

    fn at(place: Place) -> Self {
        Self { place, drafts: Vec::new(), whole: Vec::new(), after_commit: None }
    }

    /// Adds a whole file. `suffix` is what follows the stem in its name, such as `-seg.png`.
    pub fn add(&mut self, role: Role, suffix: &str, bytes: Vec<u8>) -> Result<()> {
        if role != Role::Boxes || matches!(self.place, Place::BesideInput { .. }) {
            self.whole.push((role, self.name(role, suffix)?, bytes));
        }
        Ok(())
    }

    /// Begins a file, and gives the path at which it can be written.
    pub async fn draft(&mut self, role: Role, suffix: &str) -> Result<PathBuf> {
        let (name, outputs) = (self.name(role, suffix)?, self.outputs().clone());
        let (draft, name) = blocking(move || outputs.draft(&name).map(|draft| (draft, name))).await??;
        let path = draft.path().into();
        self.drafts.push((role, name, draft));
        Ok(path)
    }

    /// Adds to the file with this role, if one has been begun. This blocks.
    pub fn append(&mut self, role: Role, bytes: &[u8]) -> Result<()> {
        let Some((.., draft)) = self.drafts.iter_mut().find(|(own, ..)| *own == role) else { return Ok(()) };
        draft.write_all(bytes).map_err(Outputs::unwritable)
    }

    /// Fails once the result is too large to be kept, so that no more work is spent on it. This blocks.
    pub fn check_size(&self) -> Result<()> {
        let drafts = self.drafts.iter().map(|(.., draft)| draft);
        match &self.place {
            Place::Expiring { results, .. } | Place::BesideInput { private_copy: Some(results), .. } => {
                results.size_of(drafts).map(drop)
            }
            Place::Job { max_bytes, .. } if self.byte_size()? > *max_bytes => {
                let limit = max_bytes >> 20;
                Err(Code::StorageFailed.because(format!("the results are over the {limit} MiB of --max-jobs-mib")))
            }
            Place::BesideInput { .. } | Place::Job { .. } => Ok(()),
        }
    }

    /// The length of all files so far. This blocks.
    pub fn byte_size(&self) -> Result<u64> {
        let drafts = self.drafts.iter().map(|(.., draft)| draft.path().metadata().map(|file| file.len()));
        let whole = self.whole.iter().map(|(.., bytes)| Ok(bytes.len() as u64));
        drafts.chain(whole).sum::<std::io::Result<u64>>().map_err(Outputs::unwritable)
    }

    /// Where a run may note its progress on the file with this role, and the recipe that such notes hold for.
    pub fn notes(&self, role: Role) -> Option<(PathBuf, &str)> {
        let Place::BesideInput { claim: Claim::Replace(recipe), .. } = &self.place else { return None };
        let (.., draft) = self.drafts.iter().find(|(own, ..)| *own == role)?;
        Some((draft.notes_path().ok()?, recipe))
    }

    /// `clean_up` runs once the result is safe, and not at all otherwise.
    pub fn after_commit(&mut self, clean_up: impl FnOnce() + Send + Sync + 'static) {
        self.after_commit = Some(Box::new(clean_up));
    }

    /// Puts the files in their places, none before all are written.
    pub async fn commit(mut self) -> Result<Stored> {
        let Self { place, mut drafts, after_commit, .. } =
            blocking(move || self.write_whole_files().map(|()| self)).await??;
        drafts.sort_by_key(|(role, ..)| *role);
        let mut stored = Stored::default();
        // However long the later files take, the earlier ones do not make room for them.
        let mut promises = Vec::new();
        match place {
            Place::Expiring { results, .. } => {
                for (role, name, draft) in drafts {
                    promises.push(results.keep(&name, draft).await?);
                    stored.0.push((role, name));
                }
            }
            Place::Job { .. } => {
                for (role, name, draft) in drafts {
                    draft.keep(Claim::Unmarked).await.map_err(Outputs::unwritable)?;
                    stored.0.push((role, name));
                }
            }
            Place::BesideInput { claim, private_copy, .. } => {
                for (role, name, draft) in &drafts {
                    let name = match &private_copy {
                        Some(results) if *role == Role::Overlay => {
                            let (copy, promise) = results.keep_copy(name, draft).await?;
                            promises.push(promise);
                            copy
                        }
                        _ => name.clone(),
                    };
                    stored.0.push((*role, name));
                }
                let drafts = drafts.into_iter().map(|(.., draft)| draft).collect();
                Draft::keep_all(drafts, claim).await.map_err(Outputs::unwritable)?;
            }
        }
        after_commit.into_iter().for_each(|clean_up| clean_up());
        Ok(stored)
    }

    /// This blocks.
    fn write_whole_files(&mut self) -> Result<()> {
        for (role, name, bytes) in std::mem::take(&mut self.whole) {
            let mut draft = self.outputs().draft(&name)?;
            draft.write_all(&bytes).map_err(Outputs::unwritable)?;
            self.drafts.push((role, name, draft));
        }
        self.check_size()
    }

    fn name(&self, role: Role, suffix: &str) -> Result<RelativePath> {
        match &self.place {
            Place::BesideInput { stem, .. } => Ok(stem.with_suffix(suffix)),
            Place::Job { folder, .. } => {
                let extension = suffix.split_once('.').unwrap_or_default().1;
                Ok(folder.with_suffix(&format!("/{}.{extension}", role.stem())))
            }
            // GDAL finds the files that place a picture by the picture's stem.
            Place::Expiring { overlay_id, .. }
                if matches!(role, Role::Overlay | Role::WorldFile | Role::GdalMetadata) =>
            {
                ExpiringResults::name(*overlay_id, suffix)
            }
            Place::Expiring { .. } => ExpiringResults::name(Uuid::new_v4(), suffix),
        }
    }

    fn outputs(&self) -> &Outputs {
        match &self.place {
            Place::BesideInput { outputs, .. } | Place::Job { outputs, .. } => outputs,
            Place::Expiring { results, .. } => &results.outputs,
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;
    use crate::storage::Location;

    #[tokio::test(flavor = "multi_thread")]
    async fn the_files_of_a_pair_come_from_one_writer() {
        let folder = tempfile::tempdir().unwrap();
        let outputs = Outputs::new(Location::on_disk(folder.path()));
        let write = async |text: &str| {
            let mut store = ResultStore::beside_input(&outputs, RelativePath::new("a").unwrap(), Claim::Served);
            store.add(Role::Overlay, "-seg.png", text.into()).unwrap();
            store.add(Role::Boxes, "-seg.txt", text.into()).unwrap();
            store.commit().await.unwrap();
        };
        for _ in 0..300 {
            join_all(["1", "2", "3", "4"].map(&write)).await;
            let [png, boxes] = ["a-seg.png", "a-seg.txt"].map(|name| std::fs::read(folder.path().join(name)).unwrap());
            assert_eq!(png, boxes);
        }
    }
}
