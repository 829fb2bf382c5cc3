//! A scan's entropy-coded data, as bits and Huffman symbols (ITU-T T.81, annexes C and F).

/// One table of a DHT segment.
#[derive(Clone, Default)]
pub struct HuffmanTable {
    /// How many codes there are of each length, from 1 to 16 bits.
    pub counts: [u8; 16],
    /// The symbols, in the order of their codes.
    pub symbols: Vec<u8>,
}

/// Each method gives `None` where the data ends, or makes no sense.
pub struct BitReader<'a> {
    /// The bytes that have not been touched.
    pub rest: &'a [u8],
    byte: u8,
    /// How many of the last byte's bits are unread.
    pub spare_bits: u8,
}

impl<'a> BitReader<'a> {
    pub fn new(data: &'a [u8]) -> Self {
        Self { rest: data, byte: 0, spare_bits: 0 }
    }

    fn bit(&mut self) -> Option<u32> {
        if self.spare_bits == 0 {
            (self.byte, self.rest) = match self.rest {
                // A zero is stuffed in after 0xff, which would otherwise start a marker.
                [0xff, 0, rest @ ..] => (0xff, rest),
                [0xff, ..] | [] => return None,
                [byte, rest @ ..] => (*byte, rest),
            };
            self.spare_bits = 8;
        }
        self.spare_bits -= 1;
        Some(u32::from(self.byte >> self.spare_bits & 1))
    }

    /// Of more than 32 bits, the value is that of the last 32.
    pub fn bits(&mut self, count: u32) -> Option<u32> {
        (0..count).try_fold(0, |value: u32, _| Some(value << 1 | self.bit()?))
    }

    pub fn symbol(&mut self, table: &HuffmanTable) -> Option<u8> {
        // This is the code so far, counted from the first code of its length.
        let mut offset = 0;
        let mut shorter_codes = 0;
        for count in table.counts.map(usize::from) {
            offset = 2 * offset + self.bit()? as usize;
            if offset < count {
                return table.symbols.get(shorter_codes + offset).copied();
            }
            offset -= count;
            shorter_codes += count;
        }
        None
    }

    /// Passes the restart marker that must come next.
    pub fn restart(&mut self) -> Option<()> {
        let fill = self.rest.iter().take_while(|&&byte| byte == 0xff).count();
        let [0xff, 0xd0..=0xd7, rest @ ..] = &self.rest[fill.checked_sub(1)?..] else { return None };
        *self = Self::new(rest);
        Some(())
    }
}
