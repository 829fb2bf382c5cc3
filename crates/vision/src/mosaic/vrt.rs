//! GDAL's virtual raster, as far as it only lays files side by side, as `gdalbuildvrt` writes it.

use roxmltree::{Document, Node};

use crate::error::{Code, Error, Result};
use crate::geo::{BandMetadata, ColourBands, GeoTags, Georeference, Sidecars};
use crate::geometry::{Size, Window};

/// All that a band may hold besides its sources, and all that a source may hold. Anything else changes the pixels.
const BAND_NOTES: [&str; 12] = [
    "NoDataValue",
    "HideNoDataValue",
    "ColorInterp",
    "ColorTable",
    "Description",
    "Metadata",
    "Histograms",
    "Overview",
    "UnitType",
    "Offset",
    "Scale",
    "MaskBand",
];
const SOURCE_PARTS: [&str; 7] =
    ["SourceFilename", "SourceBand", "SourceProperties", "SrcRect", "DstRect", "NODATA", "UseMaskBand"];
const SOURCES: [&str; 2] = ["SimpleSource", "ComplexSource"];
/// A source may be stretched by so many pixels over its whole side, which is what rounding leaves.
const MAX_STRETCH: f64 = 0.5;

pub struct Vrt {
    pub size: Size,
    pub georeference: Option<Georeference>,
    /// Later sources cover earlier ones. Those that lie outside the raster are left out.
    pub sources: Vec<VrtSource>,
    pub bands: VrtBands,
}

/// What a VRT makes of its files' bands.
#[derive(Clone, Copy)]
pub struct VrtBands {
    /// It takes the first so many of each file.
    count: usize,
    /// The bands that it calls red, green and blue.
    rgb: Option<[usize; 3]>,
}

impl VrtBands {
    /// Each file is read with its own choice of bands, so the VRT must have made no other.
    pub fn check(self, file: ColourBands) -> Result<()> {
        if file.shown.iter().any(|&band| band >= self.count) {
            return Err(not_plain("leaves out some of this file's colour bands"));
        }
        if self.rgb.is_some_and(|rgb| rgb != file.shown && rgb != file.labelled) {
            return Err(not_plain("relabels the colours of this file's bands"));
        }
        Ok(())
    }
}

pub struct VrtSource {
    pub path: String,
    /// Whether a relative path starts at the VRT's folder, and not at the working one.
    pub is_beside_vrt: bool,
    /// The value that marks a pixel with no data, in place of the file's own.
    pub no_data: Option<f32>,
    /// The part of the file that is shown, in the file's pixels.
    pub part: Window,
    /// Where that part lies in the raster. It has the same size.
    pub place: Window,
}

impl Vrt {
    pub fn read(xml: &str) -> Result<Self> {
        let document = Document::parse(xml).map_err(|cause| damaged(&cause.to_string()))?;
        let root = document.root_element();
        refuse_subclass(root)?;
        let side = |name| root.attribute(name)?.parse().ok().filter(|side| (1..=u32::MAX / 2).contains(side));
        let size = side("rasterXSize").zip(side("rasterYSize")).map(|(width, height)| Size::new(width, height));
        let size = size.ok_or_else(|| damaged("it has no size"))?;

        // The files' own alpha bands and masks count, so the VRT's copies of them are passed over.
        let all_bands = root.children().filter(|node| node.has_tag_name("VRTRasterBand"));
        let colour_bands = all_bands.clone().filter(|band| text(*band, "ColorInterp") != Some("Alpha"));
        let by_band = colour_bands.zip(1..).map(|(band, number)| sources_of(band, number, size));
        let mut by_band = by_band.collect::<Result<Vec<_>>>()?.into_iter();
        // GDAL labels a fourth band as alpha even if it is described as a colour.
        let count = if by_band.len() < 3 { by_band.len() } else { all_bands.count() };
        let bands = VrtBands { count, rgb: BandMetadata::of_dataset(root, "VRTRasterBand").rgb() };
        let sources = by_band.next().ok_or_else(|| damaged("it has no band"))?;
        let is_same = |(one, other): (&VrtSource, &VrtSource)| {
            (&one.path, one.part, one.place) == (&other.path, other.part, other.place)
        };
        let has_same_no_data =
            |(one, other): (&VrtSource, &VrtSource)| one.no_data.map(f32::to_bits) == other.no_data.map(f32::to_bits);
        for band in by_band {
            if band.len() != sources.len() || !band.iter().zip(&sources).all(is_same) {
                return Err(not_plain("takes its bands from different files"));
            }
            if !band.iter().zip(&sources).all(has_same_no_data) {
                return Err(not_plain("gives its bands different no-data values"));
            }
        }

        // A VRT states its place just as an `.aux.xml` does.
        let is_place = |node: &Node| ["SRS", "GeoTransform", "GCPList"].contains(&node.tag_name().name());
        let place: String = root.children().filter(is_place).filter_map(|node| xml.get(node.range())).collect();
        let sidecars =
            Sidecars { gdal_metadata: Some(format!("<PAMDataset>{place}</PAMDataset>")), ..Sidecars::default() };
        Ok(Self { size, georeference: Georeference::read(&GeoTags::default(), &sidecars)?, sources, bands })
    }
}

/// `number` is the band's place among the colour bands, from 1.
fn sources_of(band: Node, number: u32, raster: Size) -> Result<Vec<VrtSource>> {
    refuse_subclass(band)?;
    refuse_other_children(band, &[&BAND_NOTES[..], &SOURCES].concat())?;
    let mut sources = Vec::new();
    for source in band.children().filter(|node| SOURCES.contains(&node.tag_name().name())) {
        refuse_other_children(source, &SOURCE_PARTS)?;
        let file = child(source, "SourceFilename").ok_or_else(|| damaged("a source names no file"))?;
        let path = file.text().unwrap_or_default();
        if text(source, "SourceBand").unwrap_or("1").parse() != Ok(number) {
            return Err(not_plain(&format!("reorders the bands of {path:?}")));
        }
        let rects = rect(source, "SrcRect").zip(rect(source, "DstRect"));
        let (from, to) = rects.ok_or_else(|| damaged(&format!("{path:?} lacks its SrcRect or its DstRect")))?;
        if (from[2] - to[2]).abs().max((from[3] - to[3]).abs()) > MAX_STRETCH {
            return Err(not_plain(&format!("resamples {path:?} to another resolution")));
        }
        let no_data = text(source, "NODATA").or_else(|| text(band, "NoDataValue")).and_then(|value| value.parse().ok());
        let is_beside_vrt = file.attribute("relativeToVRT") == Some("1");
        let windows = whole_pixels(from, to, raster);
        sources.extend(windows.map(|[part, place]| VrtSource {
            path: path.into(),
            is_beside_vrt,
            no_data,
            part,
            place,
        }));
    }
    Ok(sources)
}

/// The part of a file and its place in the raster, to the nearest pixel. Gives `None` if nothing of the file shows.
fn whole_pixels(from: [f64; 4], to: [f64; 4], raster: Size) -> Option<[Window; 2]> {
    let axis = |axis: usize, side: u32| {
        let shift = (to[axis] - from[axis]).round();
        let start = from[axis].round().max(0.0).max(-shift);
        let end = (from[axis] + from[axis + 2]).round().min(f64::from(side) - shift).min(f64::from(u32::MAX / 2));
        (start < end).then_some((start as u32, (start + shift) as u32, (end - start) as u32))
    };
    let ((from_x, x, width), (from_y, y, height)) = axis(0, raster.width).zip(axis(1, raster.height))?;
    let size = Size::new(width, height);
    Some([Window { x: from_x, y: from_y, size }, Window { x, y, size }])
}

/// A rectangle's left, top, width and height, which may be fractions of a pixel.
fn rect(source: Node, name: &str) -> Option<[f64; 4]> {
    let node = child(source, name)?;
    let number = |name| node.attribute(name)?.parse().ok().filter(|number: &f64| number.is_finite());
    Some([number("xOff")?, number("yOff")?, number("xSize")?, number("ySize")?])
}

fn refuse_subclass(node: Node) -> Result<()> {
    match node.attribute("subClass") {
        None | Some("VRTSourcedRasterBand") => Ok(()),
        Some("VRTWarpedDataset") => Err(not_plain("warps its files")),
        Some(other) => Err(not_plain(&format!("computes its pixels, as a {other:?}"))),
    }
}

fn refuse_other_children(node: Node, known: &[&str]) -> Result<()> {
    let other = node
        .children()
        .filter(Node::is_element)
        .map(|child| child.tag_name().name())
        .find(|name| !known.contains(name));
    other.map_or(Ok(()), |name| Err(not_plain(&format!("computes its pixels, with {name:?}"))))
}

fn child<'a, 'x>(node: Node<'a, 'x>, name: &str) -> Option<Node<'a, 'x>> {
    node.children().find(|child| child.has_tag_name(name))
}

fn text<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    child(node, name)?.text().map(str::trim)
}

fn not_plain(what: &str) -> Error {
    let advice = "make a file of it with `gdal_translate -of COG INPUT.vrt output.tif`";
    Code::UnsupportedPicture.because(format!("the VRT {what}, and only a plain mosaic is read; {advice}"))
}

fn damaged(why: &str) -> Error {
    Code::DamagedPicture.because(format!("the VRT cannot be read: {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_its_numbers_a_source_lies_inside_the_raster() {
        let mut rng = fastrand::Rng::with_seed(38);
        let (raster, mut shown) = (Size::new(50, 40), 0);
        for _ in 0..5000 {
            let mut number = || if rng.u8(..20) == 0 { rng.i64(..) as f64 } else { rng.f64() * 100.0 - 30.0 };
            let from = [(); 4].map(|()| number());
            if let Some([_, place]) = whole_pixels(from, [number(), number(), from[2], from[3]], raster) {
                assert!(place.shared_with(Window::whole(raster)) == Some(place), "{from:?}");
                shown += 1;
            }
        }
        assert!(shown > 100, "{shown}");
    }
}
