//! How a message names a setting: as `max_body_mib` for a library's user, and as a flag for the command's.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};

static SPELT_AS_FLAGS: AtomicBool = AtomicBool::new(false);

/// Makes all later messages of this process name flags. The command calls this once, at start-up.
pub fn spell_as_flags() {
    SPELT_AS_FLAGS.store(true, Ordering::Relaxed);
}

/// A setting, by its name in snake case.
#[derive(Clone, Copy)]
pub struct Setting(pub &'static str);

impl Setting {
    /// The setting with a value, as its user would write the two, such as `device=cuda`.
    pub fn with(self, value: impl fmt::Display) -> String {
        let separator = if SPELT_AS_FLAGS.load(Ordering::Relaxed) { ' ' } else { '=' };
        format!("{self}{separator}{value}")
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if SPELT_AS_FLAGS.load(Ordering::Relaxed) {
            write!(f, "--{}", self.0.replace('_', "-"))
        } else {
            f.write_str(self.0)
        }
    }
}
