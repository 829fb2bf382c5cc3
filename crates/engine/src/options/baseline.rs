//! How options enter the mark of a stored result, by which `--skip-existing` knows what need not be made again.

use super::table::{Options, SETTINGS, Setting};

/// For each option, the value that a mark means by not naming it. A row must never change: when a release changes a
/// default, the new value then shows in the marks, and earlier results are made again. A new option gets the value
/// that does what the releases before it did, so that their results still count.
#[rustfmt::skip]
const BASELINE: [(&str, &str); SETTINGS.len()] = [
    ("model", "None"), ("version", "None"), ("conf", "0.25"), ("class_conf", "[]"), ("iou", "0.45"),
    ("mask_threshold", "0.5"), ("max_det", "300"), ("classes", "[]"), ("agnostic", "false"), ("multi_label", "false"),
    ("refine", "false"), ("resize", "Letterbox"), ("levels", "Adaptive"), ("tile", "Off"), ("tile_overlap", "0.2"),
    ("line", "[]"), ("zone", "[]"), ("dwell", "[]"), ("camera_motion", "Pan"), ("hide_zones", "true"), ("group", "[]"),
    ("start", "None"), ("end", "None"), ("every", "1"), ("mute", "false"), ("masks", "None"), ("simplify", "0.0"),
    ("measure", "false"), ("pixel_size", "None"), ("render", "Overlay"), ("margin", "0.0"), ("boxes", "true"),
    ("labels", "true"), ("color_by", "None"), ("opacity", "0.45"), ("overlay", "File"), ("format", "Json"),
    ("quality", "90"), ("image_id", "None"),
];

#[doc(hidden)]
impl Options {
    /// The options that differ from the baseline, as text. The defaults of this release play no part.
    pub fn changes(&self) -> Vec<String> {
        // The camera's motion moves only lines and zones.
        let decides = |setting: &&Setting| setting.name != "camera_motion" || self.counts();
        let values = SETTINGS.iter().filter(decides).map(|setting| (setting.name, (setting.show)(self)));
        let changed = values.filter(|(name, value)| !BASELINE.contains(&(*name, value.as_str())));
        let own = changed.map(|(name, value)| format!("{name}={value}"));
        let counted = self.counted_as.iter().flat_map(|options| options.changes());
        own.chain(counted.map(|change| format!("counted_as.{change}"))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changes(query: &str) -> Vec<String> {
        Options::default().with(url::form_urlencoded::parse(query.as_bytes()).into_owned()).unwrap().changes()
    }

    #[test]
    fn options_that_mean_what_they_always_did_keep_the_marks_of_earlier_releases() {
        assert_eq!([changes(""), changes("conf=0.4&max_det=")], [vec![], vec!["conf=0.4".to_owned()]]);
    }

    #[test]
    fn a_default_that_a_release_has_changed_shows_where_it_decides() {
        let but_for_the_line = |query: &str| changes(&format!("line=door=5,0,5,9{query}")).split_off(1);
        assert_eq!(but_for_the_line(""), ["camera_motion=Shake"]);
        assert!(but_for_the_line("&camera_motion=pan").is_empty());
    }
}
