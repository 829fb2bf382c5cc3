//! The expected values come from the standards' own formulas and tables.

use image::codecs::png::PngEncoder;
use image::{DynamicImage, ImageBuffer, ImageEncoder, Rgb};
use moxcms::{ColorProfile, curve_from_gamma};

use super::{Cicp, ColourSpace, ColourTags};
use crate::codec::{Decoded, FaintAlpha, Header, Levels};

fn space_of(profile: &ColorProfile) -> ColourSpace {
    ColourTags { icc: Some(profile.encode().unwrap()), cicp: None }.space()
}

/// One row of signals from 0 to 1, as sRGB levels.
fn converted(transfer: u8, signals: &[f32]) -> Vec<u8> {
    let tags = ColourTags { icc: None, cicp: Some(Cicp { primaries: 9, transfer }) };
    let ColourSpace::Other(conversion) = tags.space() else { panic!("{transfer} is not converted") };
    let mut greys: Vec<f32> = signals.iter().flat_map(|&signal| [signal; 3]).collect();
    conversion.apply(&mut greys, 3, 1.0, |value| value);
    greys.iter().step_by(3).map(|level| (level * 255.0).round() as u8).collect()
}

fn decode_png(image: impl Into<DynamicImage>, icc: Vec<u8>) -> Decoded {
    let mut file = Vec::new();
    let mut encoder = PngEncoder::new(&mut file);
    encoder.set_icc_profile(icc).unwrap();
    image.into().write_with_encoder(encoder).unwrap();
    Header::read(&file).unwrap().decode(&file, &Default::default(), Levels::Full, FaintAlpha::Kept).unwrap()
}

#[test]
fn only_spaces_that_are_far_from_srgb_are_converted() {
    assert!(matches!(space_of(&ColorProfile::new_srgb()), ColourSpace::Srgb));
    for near in [ColorProfile::new_display_p3(), ColorProfile::new_adobe_rgb()] {
        assert!(matches!(space_of(&near), ColourSpace::NearSrgb(_)));
    }
    for far in [ColorProfile::new_pro_photo_rgb(), ColorProfile::new_bt2020(), ColorProfile::new_display_p3_pq()] {
        assert!(matches!(space_of(&far), ColourSpace::Other(_)));
    }
    for (primaries, transfer) in [(1, 13), (1, 1), (2, 2), (0, 0), (200, 13), (1, 200)] {
        let tags = ColourTags { icc: None, cicp: Some(Cicp { primaries, transfer }) };
        assert!(matches!(tags.space(), ColourSpace::Srgb), "{primaries}, {transfer}");
    }
}

#[test]
fn hdr_keeps_its_mid_tones_and_has_room_for_its_highlights() {
    // In BT.2408, an 18% grey card is 38% of either signal, and white paper is 58% of PQ and 75% of HLG.
    // The card has 26 of 203 nits, which is level 100 in sRGB.
    for (transfer, paper) in [(16, 0.58), (18, 0.75)] {
        let plain = converted(transfer, &[0.0, 0.38, paper]);
        assert!(plain[0] == 0, "{plain:?}");
        assert!(plain[1].abs_diff(100) <= 1, "{plain:?}");
        assert!(plain[2] >= 254, "{plain:?}");
        let lit = converted(transfer, &[0.38, paper, paper + 0.1, 1.0]);
        assert!(lit[0] == plain[1], "{lit:?}");
        assert!(lit[1] > 220, "{lit:?}");
        assert!(lit.is_sorted_by(|a, b| a < b), "{lit:?}");
        assert!(lit[3] == 255, "{lit:?}");
    }
}

#[test]
fn linear_light_is_converted_before_it_loses_its_low_bits() {
    let mut linear = ColorProfile::new_srgb();
    linear.cicp = None;
    for curve in [&mut linear.red_trc, &mut linear.green_trc, &mut linear.blue_trc] {
        *curve = Some(curve_from_gamma(1.0));
    }
    let light = |level: f64| if level <= 0.04045 { level / 12.92 } else { ((level + 0.055) / 1.055).powf(2.4) };
    let ramp = ImageBuffer::from_fn(256, 1, |x, _| Rgb([(light(f64::from(x) / 255.0) * 65_535.0).round() as u16; 3]));
    let Decoded { picture, icc_profile, .. } = decode_png(ramp, linear.encode().unwrap());
    assert!(icc_profile.is_none());
    assert!(picture.0.pixels().zip(0..=255).all(|(pixel, level)| pixel.0 == [level; 3]));
}

#[test]
fn no_damage_to_a_profile_costs_the_picture() {
    let mut rng = fastrand::Rng::with_seed(81);
    let profiles = [ColorProfile::new_pro_photo_rgb(), ColorProfile::new_display_p3(), ColorProfile::new_bt2020_hlg()];
    for case in 0..300 {
        let mut icc = profiles[case % 3].encode().unwrap();
        for _ in 0..rng.usize(1..5) {
            let position = rng.usize(..icc.len().min(500));
            icc[position] = if rng.bool() { rng.u8(..) } else { rng.u8(..4) };
        }
        assert_eq!(decode_png(ImageBuffer::from_pixel(2, 2, Rgb([9u8, 99, 200])), icc).picture.rgb().len(), 12);
    }
}
