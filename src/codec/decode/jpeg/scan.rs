//! Steps over the blocks of one scan, without working out their values (ITU-T T.81, annexes F and G).

use super::entropy::{BitReader, HuffmanTable};

/// A set of a block's 64 coefficients, with one bit for each in zigzag order.
pub type Coefficients = u64;

/// What a scan codes of each block.
pub struct Scan {
    pub progressive: bool,
    /// The first and the last coefficient, from 0 to 63.
    pub first: u32,
    pub last: u32,
    /// Whether it adds one bit to coefficients that an earlier scan has coded.
    pub refines: bool,
    /// How many more blocks an end-of-band code has declared to have no new coefficients.
    pub empty_blocks: u32,
}

impl Scan {
    /// The scan's coefficients from `start` on.
    pub fn band_from(&self, start: u32) -> Coefficients {
        u64::MAX.checked_shl(start).unwrap_or(0) & u64::MAX >> (63 - self.last)
    }

    /// `nonzero` holds the block's coefficients that scans have set so far, since refinement codes those differently.
    pub fn skip_block(
        &mut self,
        data: &mut BitReader,
        dc: &HuffmanTable,
        ac: &HuffmanTable,
        nonzero: &mut Coefficients,
    ) -> Option<()> {
        if self.first == 0 {
            let length = if self.refines { 1 } else { data.symbol(dc)? };
            data.bits(length.into())?;
        }
        let mut next = self.first.max(1);
        while next <= self.last && self.empty_blocks == 0 {
            let symbol = u32::from(data.symbol(ac)?);
            let zeros = symbol >> 4;
            let length = symbol & 15;
            if length == 0 && zeros < 15 {
                self.empty_blocks = if self.progressive { (1 << zeros) + data.bits(zeros)? } else { 1 };
                break;
            }
            data.bits(length)?;
            let position =
                if self.refines { self.skip_corrections(data, *nonzero, next, zeros)? } else { next + zeros };
            if position > self.last {
                return None;
            }
            *nonzero |= u64::from(length > 0) << position;
            next = position + 1;
        }
        if self.empty_blocks > 0 {
            self.empty_blocks -= 1;
            if self.refines {
                data.bits((*nonzero & self.band_from(next)).count_ones())?;
            }
        }
        Some(())
    }

    /// Gives the position that a run of `zeros` leads to. Each nonzero coefficient on the way has a correction bit.
    fn skip_corrections(&self, data: &mut BitReader, nonzero: Coefficients, start: u32, zeros: u32) -> Option<u32> {
        let position = (start..=self.last).filter(|position| nonzero >> position & 1 == 0).nth(zeros as usize)?;
        data.bits(position - start - zeros)?;
        Some(position)
    }
}
