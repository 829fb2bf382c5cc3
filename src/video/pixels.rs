//! The bytes that ffmpeg writes for a frame, and how they become opaque 8-bit RGB.

use seggate_vision::codec::FaintAlpha;

use super::hdr::ToneMap;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Alpha {
    Straight,
    /// Screen recorders leave the fourth byte of a bitmap at 0 throughout, and mean nothing by it.
    MayBeUnused,
}

#[derive(Default)]
pub struct PixelFormat {
    /// Whether ffmpeg may write 8-bit 4:2:0 in place of RGB, which spares it the conversion and halves the bytes.
    pub allows_yuv: bool,
    pub alpha: Option<Alpha>,
    pub faint: FaintAlpha,
    /// The tone map for HDR. If one is set, each sample has 16 bits.
    pub tones: Option<ToneMap>,
}

impl PixelFormat {
    /// The ffmpeg filter that gives this format. ffmpeg chooses the format that is nearest to the decoder's.
    pub fn filter(&self) -> String {
        format!("format={}{}", self.layout().0, if self.allows_yuv { "|yuv420p|yuvj420p" } else { "" })
    }

    /// ffmpeg's name for its RGB, and the bytes of one pixel.
    pub fn layout(&self) -> (&'static str, usize) {
        match (&self.tones, self.alpha) {
            (None, None) => ("rgb24", 3),
            (None, Some(_)) => ("rgba", 4),
            (Some(_), None) => ("rgb48le", 6),
            (Some(_), Some(_)) => ("rgba64le", 8),
        }
    }

    pub fn is_rgb(&self) -> bool {
        self.tones.is_none() && self.alpha.is_none()
    }

    /// What is transparent lies on white, as in a picture.
    pub fn to_rgb(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        let sample = |pixel: &[u8], channel: usize| u16::from_le_bytes([pixel[2 * channel], pixel[2 * channel + 1]]);
        let map = |tones: &ToneMap, pixel: &[u8]| tones.map([sample(pixel, 0), sample(pixel, 1), sample(pixel, 2)]);
        let on_white = |rgb, alpha| on_white(rgb, self.faint.apply(alpha));
        match (&self.tones, self.alpha) {
            (None, None) => {}
            (None, Some(Alpha::MayBeUnused)) if bytes.iter().skip(3).step_by(4).all(|&alpha| alpha == 0) => {
                rewrite(&mut bytes, |[red, green, blue, _]| [red, green, blue]);
            }
            (None, Some(_)) => rewrite(&mut bytes, |[red, green, blue, alpha]| on_white([red, green, blue], alpha)),
            (Some(tones), None) => rewrite(&mut bytes, |pixel: [u8; 6]| map(tones, &pixel)),
            (Some(tones), Some(_)) => rewrite(&mut bytes, |pixel: [u8; 8]| on_white(map(tones, &pixel), pixel[7])),
        }
        bytes
    }
}

/// The shares of red and blue in the luma, for the matrix whose name in ffmpeg begins `text`. Like ffmpeg, this takes
/// any other for BT.601.
pub fn luma_shares(text: &str) -> [f32; 2] {
    let matrices = [
        ("bt709", [0.2126, 0.0722]),
        ("bt2020", [0.2627, 0.0593]),
        ("smpte240m", [0.212, 0.087]),
        ("fcc", [0.3, 0.11]),
    ];
    matrices.into_iter().find(|(name, _)| text.starts_with(name)).map_or([0.299, 0.114], |(_, shares)| shares)
}

/// Turns each `N` bytes into three, in place.
fn rewrite<const N: usize>(bytes: &mut Vec<u8>, convert: impl Fn([u8; N]) -> [u8; 3]) {
    let pixels = bytes.len() / N;
    for index in 0..pixels {
        let rgb = convert(bytes.as_chunks().0[index]);
        bytes.as_chunks_mut().0[index] = rgb;
    }
    bytes.truncate(3 * pixels);
    bytes.shrink_to_fit();
}

fn on_white(rgb: [u8; 3], alpha: u8) -> [u8; 3] {
    let alpha = u16::from(alpha);
    rgb.map(|level| ((u16::from(level) * alpha + 255 * (255 - alpha) + 127) / 255) as u8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bitmap_that_is_transparent_throughout_counts_as_opaque() {
        let rgb = |alpha, bytes: &[u8]| PixelFormat { alpha: Some(alpha), ..Default::default() }.to_rgb(bytes.into());
        assert_eq!(rgb(Alpha::Straight, &[1, 2, 3, 0, 4, 5, 6, 0]), [255; 6]);
        assert_eq!(rgb(Alpha::MayBeUnused, &[1, 2, 3, 0, 4, 5, 6, 0]), [1, 2, 3, 4, 5, 6]);
        assert_eq!(rgb(Alpha::MayBeUnused, &[1, 2, 3, 0, 0, 0, 0, 128]), [255, 255, 255, 127, 127, 127]);
    }
}
