//! What a server's name and version tell about it, beyond the extensions that it lists.

/// KServe's Python server has taken raw tensors since this version.
const FIRST_KSERVE_WITH_RAW_TENSORS: (u32, u32) = (0, 14);

pub struct Product<'a> {
    pub name: &'a str,
    pub version: &'a str,
}

impl Product<'_> {
    /// KServe takes raw tensors over REST, but does not list that extension.
    pub fn takes_unlisted_raw_tensors(&self) -> bool {
        self.name == "kserve" && self.release().is_none_or(|release| release >= FIRST_KSERVE_WITH_RAW_TENSORS)
    }

    /// These Python servers read tensors and may run the model on the one thread that answers every request.
    pub fn is_silent_while_busy(&self) -> bool {
        matches!(self.name, "kserve" | "mlserver")
    }

    fn release(&self) -> Option<(u32, u32)> {
        let mut numbers = self.version.split('.').map(|number| number.parse().ok());
        Some((numbers.next()??, numbers.next()??))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_kserve_that_reads_raw_tensors_gets_them_unasked() {
        for (name, version, expected) in [
            ("kserve", "0.13.1", false),
            ("kserve", "0.14.0rc1", true),
            ("kserve", "1.0.0", true),
            ("mlserver", "1.7.1", false),
        ] {
            assert_eq!(Product { name, version }.takes_unlisted_raw_tensors(), expected, "{name} {version}");
        }
    }
}
