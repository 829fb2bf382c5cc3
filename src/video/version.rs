//! What differs between the versions of ffmpeg.

use seggate_vision::error::{Code, Result};
use serde::Deserialize;

/// The major and minor version of libavformat. A build from git has those too, where the program has only a hash.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) struct Version(u32, u32);

const FFMPEG_4_4: Version = Version(58, 76);
const FFMPEG_5_0: Version = Version(59, 16);
const FFMPEG_5_1: Version = Version(59, 27);
const FFMPEG_9_0: Version = Version(63, 0);

#[derive(Default, Deserialize)]
struct Libraries {
    library_versions: Vec<Library>,
}

#[derive(Deserialize)]
struct Library {
    name: String,
    major: u32,
    minor: u32,
}

impl Version {
    /// With these, ffprobe writes what [`Self::read`] takes.
    pub const ARGUMENTS: [&str; 3] = ["-of", "json", "-show_library_versions"];

    pub fn read(json: &[u8]) -> Result<Self> {
        let Libraries { library_versions } = serde_json::from_slice(json).unwrap_or_default();
        let library = library_versions.into_iter().find(|library| library.name == "libavformat");
        let version = library.map(|library| Self(library.major, library.minor));
        version.filter(|&version| version >= FFMPEG_4_4).ok_or_else(|| {
            Code::FfmpegMissing
                .because("video needs ffmpeg 4.4 or later, and this one is older; --ffmpeg names another")
        })
    }

    /// Without these arguments, ffmpeg repeats and drops frames to make the rate even.
    pub fn keep_times(self) -> [&'static str; 2] {
        [if self >= FFMPEG_5_1 { "-fps_mode" } else { "-vsync" }, "passthrough"]
    }

    pub fn can_set_durations(self) -> bool {
        self >= FFMPEG_5_1
    }

    pub fn has_concat_options(self) -> bool {
        self >= FFMPEG_5_0
    }

    pub fn verifies_cameras(self) -> bool {
        self >= FFMPEG_9_0
    }
}
