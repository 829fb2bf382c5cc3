//! The colour of each class or instance.

pub type Colour = [u8; 3];

/// Saturated enough to stand out on photos, and ordered so that neighbouring ids differ most.
const PALETTE: [u32; 18] = [
    0x2f7bff, 0xff4d5e, 0xffc400, 0x14c88c, 0xb05cff, 0xff8a1f, 0x00c8e6, 0xff5fc4, 0x9bdc28, 0x5b4be0, 0xc8283c,
    0x0e8f8f, 0xffa88c, 0x82b4ff, 0xa0641e, 0x6ef0c8, 0xa0289b, 0x3c9628,
];

/// What an overlay's colours tell apart.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum ColorBy {
    Class,
    Instance,
}

pub fn class_colour(class_id: usize) -> Colour {
    let [_, red, green, blue] = PALETTE[class_id % PALETTE.len()].to_be_bytes();
    [red, green, blue]
}

/// Near-black or white, whichever reads better on `background`.
pub fn text_colour_on(background: Colour) -> Colour {
    let [red, green, blue] = background.map(f32::from);
    if 0.299 * red + 0.587 * green + 0.114 * blue > 140.0 { [16, 18, 24] } else { [255; 3] }
}
