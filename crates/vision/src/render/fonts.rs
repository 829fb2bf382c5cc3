//! The fonts for labels: the operator's, and the built-in one for Latin, Greek and Cyrillic.

use ab_glyph::{Font, FontArc, InvalidFont};

pub struct Fonts(Vec<FontArc>);

impl Fonts {
    /// `preferred` is a TrueType or OpenType file, or a collection, of which the first font is taken.
    pub fn new(preferred: Option<Vec<u8>>) -> Result<Self, InvalidFont> {
        let built_in = FontArc::try_from_slice(include_bytes!("../../../../assets/Inter-SemiBold.otf"));
        preferred.map(FontArc::try_from_vec).into_iter().chain([built_in]).collect::<Result<_, _>>().map(Self)
    }

    /// The first font that has every character of `text`.
    pub(super) fn covering(&self, text: &str) -> Option<&FontArc> {
        self.0.iter().find(|font| text.chars().all(|c| font.glyph_id(c).0 != 0))
    }
}
