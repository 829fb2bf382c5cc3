//! What a replaced file must pass before it takes over from the model that serves.

use std::sync::Arc;

use seggate_vision::error::{Code, Result};
use seggate_vision::setting::Setting;

use super::Model;
use crate::backend::Backend;
use crate::models::file::Look;
use crate::models::profile::Profile;
use crate::options::Options;

impl Model {
    /// Why the model's file, as it is now, has not taken over from an earlier one.
    pub fn refusal(&self) -> Option<String> {
        self.file.as_ref()?.refusal()
    }

    /// Keeps a file from taking over unless it suits these options, such as a camera's.
    pub fn require(&self, user: String, options: Options) {
        self.standing_options.lock().push((user, options));
    }

    pub(in crate::models) async fn look_at_file(&self, look: Look) {
        if let Some(file) = &self.file
            && file.look(look, |backend| self.try_out(backend)).await
        {
            self.check().await;
            self.other_versions.lock().clear();
        }
    }

    /// Fails unless a replacement can do all that the operator has asked of the model.
    async fn try_out(&self, backend: Arc<dyn Backend>) -> Result<()> {
        let revision = self.suiting_defaults(self.revision_on(backend, None).await?)?;
        for (user, options) in &*self.standing_options.lock() {
            let unsuited = |why| Code::UnsupportedModel.because(format!("it does not suit {user}: {why}"));
            revision.profile.filter(options, false).map_err(unsuited)?;
        }
        self.check_keeps_names(&revision.profile)?;
        self.check_memory(&revision.profile)?;
        revision.try_out(self.id(None)).await
    }

    /// The names lie last in an ONNX file, so one that is cut just before them is valid without them.
    fn check_keeps_names(&self, new: &Profile) -> Result<()> {
        if new.names.are_stand_ins && self.status().is_ok_and(|old| !old.names.are_stand_ins) {
            return Err(
                Code::UnsupportedModel.because("it has no class names, and may be cut short; restart to serve it")
            );
        }
        Ok(())
    }

    fn check_memory(&self, new: &Profile) -> Result<()> {
        let needed = new.call_bytes(new.has_masks());
        let Some(limit) = self.profiles.overrides.max_call_bytes.filter(|&limit| needed > limit) else { return Ok(()) };
        let (needed, limit, setting) = (needed >> 20, limit >> 20, Setting("max_memory_mib"));
        Err(Code::UnsupportedModel
            .because(format!("it needs {needed} MiB for each picture where {setting} leaves {limit}")))
    }
}
