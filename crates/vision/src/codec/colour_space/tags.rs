//! From what a file says about its colours to what is done with them.

use std::sync::Arc;

use moxcms::{CicpProfile, ColorProfile, DataColorSpace, MatrixCoefficients, TransferCharacteristics};

use super::conversion::Conversion;
use super::hdr::is_hdr;

/// A larger ICC profile is converted to sRGB, so that it need not be embedded in each result.
const MAX_CARRIED_BYTES: usize = 64 << 10;
/// How far an entry of the matrix to sRGB may be from the identity's. Adobe RGB has 0.40, and BT.2020 has 0.66.
const MAX_NEAR_DEVIATION: f64 = 0.5;
/// The linear light that a signal of 0.5 may stand for in a space near sRGB. sRGB has 0.21, a gamma of 2.6 has 0.16,
/// and a gamma of 1.8 has 0.29.
const NEAR_MID_TONES: std::ops::Range<f32> = 0.16..0.3;
/// Where an ICC profile's header has the time of its making.
const CREATION_TIME: std::ops::Range<usize> = 24..36;

pub type IccProfile = Arc<[u8]>;

/// Code points of ITU-T H.273, as in HEIF's `nclx` box and PNG's `cICP` chunk.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cicp {
    pub primaries: u8,
    pub transfer: u8,
}

#[derive(Default)]
pub struct ColourTags {
    pub icc: Option<Vec<u8>>,
    pub cicp: Option<Cicp>,
}

pub enum ColourSpace {
    /// A picture without usable tags is taken for sRGB, as viewers take it.
    Srgb,
    /// The model can take the values as they are.
    NearSrgb(IccProfile),
    Other(Conversion),
}

impl ColourTags {
    pub fn space(&self) -> ColourSpace {
        // An ICC profile beside code points for HDR is only a stand-in for viewers that do not know them.
        let described = self.cicp.and_then(Cicp::profile);
        let found = match (described, &self.icc) {
            (Some(profile), icc) if icc.is_none() || hdr_transfer(&profile).is_some() => classify(&profile, None),
            (_, Some(icc)) => ColorProfile::new_from_slice(icc).ok().and_then(|profile| classify(&profile, Some(icc))),
            _ => None,
        };
        found.unwrap_or(ColourSpace::Srgb)
    }
}

impl Cicp {
    pub const SRGB: Self = Self { primaries: 1, transfer: 13 };
    const UNSPECIFIED: u8 = 2;
    const BT2020_PRIMARIES: u8 = 9;

    fn profile(self) -> Option<ColorProfile> {
        let transfer = match self.transfer {
            // These are the camera curves of BT.709, BT.601 and BT.2020, which browsers show as sRGB.
            1 | 6 | 14 | 15 | Self::UNSPECIFIED => TransferCharacteristics::Srgb,
            code => code.try_into().ok()?,
        };
        let primaries = match self.primaries {
            Self::UNSPECIFIED if is_hdr(transfer) => Self::BT2020_PRIMARIES,
            Self::UNSPECIFIED => Self::SRGB.primaries,
            code => code,
        };
        let profile = ColorProfile::new_from_cicp(CicpProfile {
            color_primaries: primaries.try_into().ok()?,
            transfer_characteristics: transfer,
            matrix_coefficients: MatrixCoefficients::Identity,
            full_range: true,
        });
        Some(profile).filter(ColorProfile::is_matrix_shaper)
    }
}

fn hdr_transfer(profile: &ColorProfile) -> Option<TransferCharacteristics> {
    profile.cicp.map(|cicp| cicp.transfer_characteristics).filter(|&transfer| is_hdr(transfer))
}

/// `icc` is the profile as the file has it. Gives `None` for a profile that cannot be used.
fn classify(profile: &ColorProfile, icc: Option<&[u8]>) -> Option<ColourSpace> {
    if profile.color_space != DataColorSpace::Rgb {
        return None;
    }
    if let Some(transfer) = hdr_transfer(profile) {
        let primaries = profile.cicp?.color_primaries as u8;
        let linear = Cicp { primaries, transfer: TransferCharacteristics::Linear as u8 }.profile()?;
        return Conversion::new(&linear, Some(transfer)).map(ColourSpace::Other);
    }
    if profile.is_matrix_shaper() && icc.is_none_or(|icc| icc.len() <= MAX_CARRIED_BYTES) {
        let matrix = profile.transform_matrix(&ColorProfile::new_srgb()).v;
        let deviation = |(row, column): (usize, usize)| (matrix[row][column] - f64::from(row == column)).abs();
        let deviation = (0..9).map(|entry| deviation((entry / 3, entry % 3))).fold(0.0, f64::max);
        let curve = profile.green_trc.as_ref()?.make_linear_evaluator().ok()?;
        let is_as_in_srgb = |signal: f32| {
            (f64::from(curve.evaluate_value(signal)) - TransferCharacteristics::Srgb.linearize(signal.into())).abs()
                < 0.002
        };
        if deviation < 0.01 && is_as_in_srgb(0.1) && is_as_in_srgb(0.5) {
            return Some(ColourSpace::Srgb);
        }
        if deviation < MAX_NEAR_DEVIATION && NEAR_MID_TONES.contains(&curve.evaluate_value(0.5)) {
            return icc.map(Into::into).or_else(|| encode(profile)).map(ColourSpace::NearSrgb);
        }
    }
    Conversion::new(profile, None).map(ColourSpace::Other)
}

/// The same profile always gives the same bytes, so that the same request gives the same result.
fn encode(profile: &ColorProfile) -> Option<IccProfile> {
    let mut profile = profile.clone();
    // In a version 4 profile, a display's white is that of the connection space.
    profile.media_white_point = Some(profile.white_point);
    let mut icc = profile.encode().ok()?;
    let new_year_2000 = [2000u16, 1, 1, 0, 0, 0].map(u16::to_be_bytes);
    icc.get_mut(CREATION_TIME)?.copy_from_slice(new_year_2000.as_flattened());
    Some(icc.into())
}
