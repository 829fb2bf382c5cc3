//! Tone mapping: from a PQ or HLG signal to light that an ordinary screen can show.
//!
//! Light is measured here in units of HDR's reference white, which is 203 nits (ITU-R BT.2408).

use moxcms::TransferCharacteristics::{self, Hlg, Smpte2084};

const WHITE_NITS: f64 = 203.0;
const PQ_PEAK_NITS: f64 = 10_000.0;
/// The peak brightness of the reference display, since an HLG signal is relative to its display.
const HLG_PEAK_NITS: f64 = 1000.0;
const HLG_SYSTEM_GAMMA: f64 = 1.2;
const BT2020_LUMINANCE: [f32; 3] = [0.2627, 0.6780, 0.0593];
/// Light up to this level is shown as it is. Brighter light is compressed into the rest of the screen's range.
const KNEE: f32 = 0.5;
/// The signal is rounded to 12 bits, which is the most that HDR has.
const HIGHEST_CODE: usize = 4095;

pub fn is_hdr(transfer: TransferCharacteristics) -> bool {
    matches!(transfer, Smpte2084 | Hlg)
}

pub struct ToneMap {
    is_hlg: bool,
    /// The linear value of each code: display light for PQ, and scene light from 0 to 1 for HLG.
    linear: Vec<f32>,
    /// The light that becomes the screen's white; at least 1.
    peak: f32,
}

impl ToneMap {
    /// `signals` are some of the picture's pixels, from 0 to 1. A picture with no highlights keeps all its tones.
    pub fn new(transfer: TransferCharacteristics, signals: impl Iterator<Item = [f32; 3]>) -> Self {
        let is_hlg = transfer == Hlg;
        let linear = (0..=HIGHEST_CODE).map(|code| {
            let value = transfer.linearize(code as f64 / HIGHEST_CODE as f64);
            // moxcms applies HLG's system gamma to each channel, but it belongs on the luminance.
            (if is_hlg { value.powf(1.0 / HLG_SYSTEM_GAMMA) } else { value * PQ_PEAK_NITS / WHITE_NITS }) as f32
        });
        let mut map = Self { is_hlg, linear: linear.collect(), peak: 1.0 };
        map.peak = signals.flat_map(|signal| map.light(signal)).fold(1.0, f32::max);
        map
    }

    /// Gives linear light from 0 to 1. The channels keep their ratios, so that hues stay.
    pub fn apply(&self, signal: [f32; 3]) -> [f32; 3] {
        let light = self.light(signal);
        let brightest = light[0].max(light[1]).max(light[2]);
        if brightest <= KNEE {
            return light;
        }
        // This is Reinhard's curve with a white point, on the part above the knee.
        let excess = (brightest - KNEE) / (1.0 - KNEE);
        let white = (self.peak - KNEE) / (1.0 - KNEE);
        let compressed = excess * (1.0 + excess / (white * white)) / (1.0 + excess);
        let shown = (KNEE + (1.0 - KNEE) * compressed).min(1.0);
        light.map(|channel| channel * shown / brightest)
    }

    fn light(&self, signal: [f32; 3]) -> [f32; 3] {
        let linear = signal.map(|level| self.linear[((level * HIGHEST_CODE as f32 + 0.5) as usize).min(HIGHEST_CODE)]);
        if !self.is_hlg {
            return linear;
        }
        let luminance: f32 = linear.iter().zip(BT2020_LUMINANCE).map(|(channel, weight)| channel * weight).sum();
        let gain = luminance.powf(HLG_SYSTEM_GAMMA as f32 - 1.0) * (HLG_PEAK_NITS / WHITE_NITS) as f32;
        linear.map(|channel| channel * gain)
    }
}
