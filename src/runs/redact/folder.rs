//! The `--outputs` folder of a redaction, which is about to be published.
//!
//! Nothing under a result's name may look safe and not be, and nothing of the user's may be lost. So what can be made
//! again is removed before the work starts, and anything else in a result's place makes that file fail.

use anyhow::ensure;
use seggate_vision::codec::Encoding;
use seggate_vision::digest::sha256;
use seggate_vision::error::{Code, Result};
use tokio::sync::OnceCell;

use crate::runs::picture_file::STANDARD_INPUT;
use crate::storage::{Claim, Location, Outputs, RelativePath, ResultStore, set_aside_name};

pub const TAKES_FILES: &str = "redact takes files and folders, and neither standard input nor a live stream";
/// A result's recipe starts with this. In release 0.1.0 it had nothing else.
const REDACTED: &str = "redacted";

pub struct Folder {
    pub outputs: Outputs,
    /// A digest of the models and the options.
    settings: String,
}

/// The name of a result, which may be written.
#[derive(Clone)]
pub struct Place {
    pub name: RelativePath,
    /// Whether this very result lies there already.
    pub is_done: bool,
}

impl Folder {
    pub fn new(folder: Location, settings: &str) -> Self {
        Self { outputs: Outputs::new(folder), settings: digest(settings.as_bytes()) }
    }

    /// For the one file that is this original's result, under this name.
    pub fn store(&self, name: &RelativePath, original: &Location, original_sha256: &str) -> ResultStore {
        ResultStore::beside_input(&self.outputs, name.clone(), Claim::Vacant(self.recipe(original, original_sha256)))
    }

    /// What a result is marked with: digests of its original's path and contents, and of the settings. The mark
    /// travels with the file, so it tells nothing of them.
    pub fn recipe(&self, original: &Location, original_sha256: &str) -> String {
        let path = digest(original.canonical_path().as_os_str().as_encoded_bytes());
        [REDACTED, &path, &digest(original_sha256.as_bytes()), &self.settings].join(" ")
    }

    /// A pipe is left alone, because it can be read only once.
    async fn current_recipe(&self, original: &Location) -> String {
        self.recipe(original, &original.sha256().await.unwrap_or_default())
    }

    /// Removes this original's results that other settings made, in any format, and plain copies of it.
    pub async fn withdraw_stale(&self, original: &Location, own_name: &RelativePath) -> Result<()> {
        let cell = OnceCell::new();
        let recipe = || cell.get_or_init(|| self.current_recipe(original));
        let png = converted_name(original, own_name, Encoding::Png).await;
        let jpeg = converted_name(original, own_name, Encoding::Jpeg(1)).await;
        for name in [&png, &jpeg, own_name] {
            let result = self.outputs.location_of(name);
            if result.open().await.is_err() || result.is_link() || result.may_be_same_file(original) {
                continue;
            }
            let is_stale = match result.own_mark().await {
                Some(mark) if mark.recipe == REDACTED => name == own_name,
                Some(mark) if have_one_original(&mark.recipe, recipe().await) => mark.recipe != *recipe().await,
                _ => result.has_same_bytes(original).await,
            };
            if is_stale {
                self.outputs.remove(name).await?;
            }
        }
        Ok(())
    }

    /// Fails if something else lies in the result's place. With an `encoding`, the result's name gets that extension.
    pub async fn place(
        &self,
        original: &Location,
        own_name: &RelativePath,
        encoding: Option<Encoding>,
    ) -> Result<Place> {
        if original.lies_in(self.outputs.folder()) {
            return Err(Code::BadOption.because("it is a link to a file in the --outputs folder"));
        }
        self.withdraw_stale(original, own_name).await?;
        let name = match encoding {
            Some(encoding) => converted_name(original, own_name, encoding).await,
            None => own_name.clone(),
        };
        let result = self.outputs.location_of(&name);
        let refuse =
            |why: String| Err(Code::StorageFailed.because(format!("{why}; move it away, or give another --outputs")));
        let set_aside = result.with_path(set_aside_name(result.path(), 1));
        if set_aside.exists().await.map_err(Outputs::unwritable)? {
            return refuse(format!("{set_aside:?} lies beside its result, and may not be redacted"));
        }
        if !result.exists().await.map_err(Outputs::unwritable)? {
            return Ok(Place { name, is_done: false });
        }
        result.sweep_beside().await;
        match result.own_mark().await.map(|mark| mark.recipe) {
            Some(recipe) if recipe == self.current_recipe(original).await => Ok(Place { name, is_done: true }),
            Some(recipe) if recipe.starts_with(REDACTED) => refuse(format!("{result:?} is the result of another file")),
            _ => refuse(format!("{result:?} is in its result's place, and is not as a redaction left it")),
        }
    }
}

/// An original is still the same if it has been edited, or if it has been moved.
fn have_one_original(recipe: &str, other: &str) -> bool {
    let [one, other]: [Vec<&str>; 2] = [recipe, other].map(|recipe| recipe.split(' ').collect());
    matches!((&one[..], &other[..]), ([REDACTED, path, contents, _], [_, other_path, other_contents, _]) if path == other_path || contents == other_contents)
}

/// A picture keeps its extension as well if it would otherwise get the name of another.
async fn converted_name(original: &Location, own_name: &RelativePath, encoding: Encoding) -> RelativePath {
    let extensions: &[&str] = if encoding == Encoding::Png { &["png"] } else { &["jpg", "jpeg"] };
    let has = |extension: &&str| own_name.path().extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
    if extensions.iter().any(has) {
        return own_name.clone();
    }
    own_name.result_stem(original).await.with_suffix(&format!(".{}", extensions[0]))
}

fn digest(bytes: &[u8]) -> String {
    format!("{:.16}", sha256(bytes).unwrap_or_default())
}

/// Results keep their names, so the outputs folder must hold no input. It may itself lie in a folder of inputs.
pub fn check_paths(inputs: &[Location], outputs: &Location) -> anyhow::Result<()> {
    for input in inputs {
        ensure!(input.path() != STANDARD_INPUT, TAKES_FILES);
        ensure!(
            !input.lies_in(outputs),
            "{input:?} lies in the --outputs folder, where results could take the place of their originals; give another"
        );
    }
    Ok(())
}
