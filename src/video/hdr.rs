//! HDR colours to those of an ordinary screen. Many builds of ffmpeg have no filter for that.

/// Diffuse white, in nits, in both kinds of HDR (ITU-R BT.2408).
const WHITE: f32 = 203.0;
/// Light up to this share of white keeps its value, and what is brighter rolls off.
const KNEE: f32 = 0.3;
/// The gamma of an ordinary screen (ITU-R BT.1886).
const GAMMA: f32 = 2.4;
/// Each table has so many entries, which is finer than 10-bit video.
const STEPS: usize = 4096;

/// From linear light in other primaries to linear light in BT.709's, row by row.
const FROM_BT2020: [[f32; 3]; 3] = [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]];
const FROM_P3: [[f32; 3]; 3] = [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0983]];
const IDENTITY: [[f32; 3]; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

pub struct ToneMap {
    /// By the signal's top 12 bits: the light, where white is 1.
    light: Box<[f32; STEPS]>,
    to_bt709: [[f32; 3]; 3],
    /// By the square root of the light, which gives the shadows enough entries.
    levels: Box<[u8; STEPS]>,
}

impl ToneMap {
    /// `transfer` and `primaries` are ffprobe's names for them.
    pub fn new(transfer: &str, primaries: &str) -> Self {
        let nits = if transfer == "smpte2084" { pq_nits } else { hlg_nits };
        let share = |step: usize| step as f32 / (STEPS - 1) as f32;
        Self {
            light: Box::new(std::array::from_fn(|step| nits(share(step)) / WHITE)),
            to_bt709: match primaries {
                "bt2020" => FROM_BT2020,
                "smpte431" | "smpte432" => FROM_P3,
                _ => IDENTITY,
            },
            levels: Box::new(std::array::from_fn(|step| (255.0 * share(step).powf(2.0 / GAMMA)).round() as u8)),
        }
    }

    /// The signal has the full range of 16 bits.
    #[inline]
    pub fn map(&self, [red, green, blue]: [u16; 3]) -> [u8; 3] {
        let light = |signal: u16| self.light[usize::from(signal >> 4)];
        let (red, green, blue) = (light(red), light(green), light(blue));
        let mix = |row: [f32; 3]| (row[0] * red + row[1] * green + row[2] * blue).max(0.0);
        let (red, green, blue) = (mix(self.to_bt709[0]), mix(self.to_bt709[1]), mix(self.to_bt709[2]));

        // One gain for all three keeps the hue. The curve leaves the knee with slope 1, and never reaches 1.
        let peak = red.max(green).max(blue);
        let gain = if peak > KNEE { (1.0 - (1.0 - KNEE).powi(2) / (peak + 1.0 - 2.0 * KNEE)) / peak } else { 1.0 };
        let level = |light: f32| self.levels[(((light * gain).sqrt() * STEPS as f32) as usize).min(STEPS - 1)];
        [level(red), level(green), level(blue)]
    }
}

/// SMPTE ST 2084. The signal goes from 0 to 1.
fn pq_nits(signal: f32) -> f32 {
    let power = signal.powf(32.0 / 2523.0);
    10_000.0 * ((power - 107.0 / 128.0).max(0.0) / (2413.0 / 128.0 - 2392.0 / 128.0 * power)).powf(8192.0 / 1305.0)
}

/// ITU-R BT.2100, on a screen of 1,000 nits.
fn hlg_nits(signal: f32) -> f32 {
    let scene = match signal {
        ..=0.5 => signal * signal / 3.0,
        _ => (((signal - 0.559_910_7) / 0.178_832_77).exp() + 0.284_668_92) / 12.0,
    };
    1000.0 * scene.powf(1.2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn white_has_the_signal_that_the_standard_gives_it_and_greys_stay_grey_and_in_order() {
        assert!((pq_nits(0.5807) - WHITE).abs() < 1.0 && (hlg_nits(0.75) - WHITE).abs() < 1.0);
        for transfer in ["smpte2084", "arib-std-b67"] {
            let tones = ToneMap::new(transfer, "bt2020");
            let greys: Vec<[u8; 3]> = (0..=u16::MAX).step_by(15).map(|signal| tones.map([signal; 3])).collect();
            assert!(greys.is_sorted_by_key(|grey| grey[1]) && greys.iter().all(|grey| grey[0].abs_diff(grey[2]) <= 1));
            assert!(greys[0] == [0; 3] && greys[greys.len() - 1][1] > 240);
        }
    }
}
