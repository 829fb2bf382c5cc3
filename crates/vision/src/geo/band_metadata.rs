//! What GDAL says about a picture's bands, in an `.aux.xml` or in a TIFF's own tag.

use std::collections::BTreeMap;

use roxmltree::{Document, Node};

const COLOURS: [&str; 3] = ["red", "green", "blue"];
/// The words that may stand beside a colour in a band's description, as in `B4 (Red)` or `Red band, 668 nm`.
const FILLER_WORDS: [&str; 6] = ["", "b", "band", "nm", "reflectance", "sr"];

/// The keys are band indices, counted from 0, and the texts are in lower case.
#[derive(Clone, Default)]
pub struct BandMetadata {
    no_data: BTreeMap<usize, String>,
    /// A VRT's no-data value for all bands, which wins over theirs.
    pub(crate) no_data_of_all: Option<f32>,
    /// GDAL's colour interpretations.
    colours: BTreeMap<usize, String>,
    descriptions: BTreeMap<usize, String>,
}

/// The bands that give a file's red, green and blue, counted from 0. In a file of one band, that band gives all three.
#[derive(Clone, Copy)]
pub struct ColourBands {
    pub(crate) shown: [usize; 3],
    /// As GDAL labels them, which heeds no description.
    pub(crate) labelled: [usize; 3],
}

impl ColourBands {
    /// For a file of `count` bands. Earlier `metadata` wins over later.
    pub(crate) fn among(count: usize, metadata: &[&BandMetadata]) -> Self {
        let unnamed = if count >= 3 { [0, 1, 2] } else { [0; 3] };
        let fits = |rgb: &[usize; 3]| rgb.iter().all(|&band| band < count);
        let shown = metadata.iter().filter_map(|bands| bands.rgb()).find(fits);
        let labelled = metadata.iter().filter_map(|bands| rgb_among(&bands.colours)).find(fits);
        Self { shown: shown.unwrap_or(unnamed), labelled: labelled.unwrap_or(unnamed) }
    }
}

impl BandMetadata {
    /// Broken metadata is no reason to refuse good pixels, so a text that is not XML says nothing.
    pub fn of_aux_xml(xml: &str) -> Self {
        let Ok(document) = Document::parse(xml) else { return Self::default() };
        Self::of_dataset(document.root_element(), "PAMRasterBand")
    }

    /// An `.aux.xml` and a VRT differ only in the `band_tag`.
    pub(crate) fn of_dataset(dataset: Node, band_tag: &str) -> Self {
        let texts = |name: &str| {
            let entry = |band: Node| {
                let index = band.attribute("band")?.parse::<usize>().ok()?.checked_sub(1)?;
                Some((index, text_of(band.children().find(|child| child.has_tag_name(name))?)?))
            };
            dataset.children().filter(|node| node.has_tag_name(band_tag)).filter_map(entry).collect()
        };
        Self {
            no_data: texts("NoDataValue"),
            colours: texts("ColorInterp"),
            descriptions: texts("Description"),
            no_data_of_all: None,
        }
    }

    /// Reads a TIFF's tag of GDAL metadata, whose items are like `<Item sample="2" role="description">Red</Item>`.
    pub(crate) fn of_tiff_tag(xml: &str) -> Self {
        let Ok(document) = Document::parse(xml) else { return Self::default() };
        let texts = |role: &str| {
            let entry = |item: Node| Some((item.attribute("sample")?.parse().ok()?, text_of(item)?));
            document
                .root_element()
                .children()
                .filter(|item| item.attribute("role") == Some(role))
                .filter_map(entry)
                .collect()
        };
        Self { colours: texts("colorinterp"), descriptions: texts("description"), ..Self::default() }
    }

    pub(super) fn has_no_data(&self) -> bool {
        !self.no_data.is_empty()
    }

    /// The no-data value of these bands, if all of them that have one agree on it.
    pub(crate) fn no_data(&self, bands: impl IntoIterator<Item = usize>) -> Option<f32> {
        if self.no_data_of_all.is_some() {
            return self.no_data_of_all;
        }
        let mut values = bands.into_iter().filter_map(|band| self.no_data.get(&band)?.parse::<f32>().ok());
        let first = values.next()?;
        values.all(|value| value.total_cmp(&first).is_eq()).then_some(first)
    }

    /// The bands that are red, green and blue by their colour interpretations, or else by their descriptions.
    pub(crate) fn rgb(&self) -> Option<[usize; 3]> {
        rgb_among(&self.colours).or_else(|| rgb_among(&self.descriptions))
    }

    /// A text that changes with all that decides the pixels. It is empty if nothing does.
    pub(super) fn fingerprint(&self) -> String {
        let no_data = self.no_data.iter().map(|entry| format!("{entry:?}"));
        let no_data = no_data.chain(self.no_data_of_all.map(|value| format!("all {value}")));
        no_data.chain(self.rgb().map(|bands| format!("{bands:?}"))).collect()
    }
}

fn text_of(node: Node) -> Option<String> {
    Some(node.text()?.trim().to_lowercase())
}

fn rgb_among(names: &BTreeMap<usize, String>) -> Option<[usize; 3]> {
    let [red, green, blue] = COLOURS.map(|colour| band_called(names, colour));
    Some([red?, green?, blue?])
}

/// A bare `Blue` or `B` wins over `Blue 444`, since some cameras have both. `Red edge` and `Coastal blue` never count.
fn band_called(names: &BTreeMap<usize, String>, colour: &str) -> Option<usize> {
    let is_bare = |name: &str| name == colour || name == &colour[..1];
    let is_among_fillers = |name: &str| {
        name.split(|letter: char| !letter.is_alphabetic()).filter(|word| !FILLER_WORDS.contains(word)).eq([colour])
    };
    let bare = names.iter().find(|(_, name)| is_bare(name));
    bare.or_else(|| names.iter().find(|(_, name)| is_among_fillers(name))).map(|(&band, _)| band)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_elements(element: &str, texts: &[&str]) -> BandMetadata {
        let band =
            |(text, band)| format!(r#"<PAMRasterBand band="{band}"><{element}>{text}</{element}></PAMRasterBand>"#);
        let bands: String = texts.iter().zip(1..).map(band).collect();
        BandMetadata::of_aux_xml(&format!("<PAMDataset>{bands}</PAMDataset>"))
    }

    #[test]
    fn descriptions_name_a_colour_only_if_they_name_nothing_else() {
        let rgb = |names: &[&str]| with_elements("Description", names).rgb();
        assert_eq!(
            rgb(&["Coastal blue", "B2 (Blue)", "green_i", "Green band", "Red edge", "RED 668nm"]),
            Some([5, 3, 1])
        );
        assert_eq!(rgb(&["Blue-444", "Blue", "G", "R"]), Some([3, 2, 1]));
        assert_eq!(rgb(&["Blue", "Green", "Red edge", "Near infrared"]), None);
        assert_eq!(rgb(&["B2", "B3", "B4"]), None);
    }

    #[test]
    fn a_no_data_value_counts_if_the_shown_bands_agree_on_it() {
        let bands = with_elements("NoDataValue", &["6.55350000000000E+04", "65535", "0", "-3.40282346638529E+38"]);
        assert_eq!(
            [bands.no_data(0..2), bands.no_data(0..3), bands.no_data(3..6)],
            [Some(65_535.0), None, Some(f32::MIN)]
        );
    }
}
