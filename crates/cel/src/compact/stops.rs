//! Finds every byte at which the reader of a string must stop: a quote, a backslash or a control
//! character.

const BLOCK: usize = u64::BITS as usize;

/// A bit for each byte of a text.
pub(super) struct Stops(Vec<u64>);

impl Stops {
    pub(super) fn of(text: &[u8]) -> Self {
        let (blocks, rest) = text.as_chunks();
        let mut last = [b' '; BLOCK];
        last[..rest.len()].copy_from_slice(rest);
        let mut words = Vec::with_capacity(blocks.len() + 1);
        words.extend(blocks.iter().map(bits));
        words.push(bits(&last));
        Self(words)
    }

    /// The offsets of the stops at `at` and after it.
    #[inline(always)]
    pub(super) fn from(&self, at: usize) -> impl Iterator<Item = usize> {
        let mut index = at / BLOCK;
        let mut word = self
            .0
            .get(index)
            .map_or(0, |word| word & (u64::MAX << (at % BLOCK)));
        std::iter::from_fn(move || {
            while word == 0 {
                index += 1;
                word = *self.0.get(index)?;
            }
            let offset = index * BLOCK + word.trailing_zeros() as usize;
            word &= word - 1;
            Some(offset)
        })
    }
}

/// Written so that the compiler uses the vector instructions that every x86-64 and Arm has.
#[inline(always)]
fn bits(block: &[u8; BLOCK]) -> u64 {
    /// Multiplying by this gathers the lowest bits of eight bytes in the highest byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let mut flags = [0; BLOCK];
    for (flag, &byte) in flags.iter_mut().zip(block) {
        *flag = u8::from((byte == b'"') | (byte == b'\\') | (byte < b' '));
    }
    let mut gathered = [0; 8];
    for (bits, flags) in gathered.iter_mut().zip(flags.as_chunks().0) {
        *bits = (u64::from_le_bytes(*flags).wrapping_mul(GATHER) >> 56) as u8;
    }
    u64::from_le_bytes(gathered)
}
