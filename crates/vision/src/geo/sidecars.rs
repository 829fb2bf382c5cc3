//! World files and GDAL's `.aux.xml`, read and written.

use v_htmlescape::escape_fmt;

use super::affine::Affine;
use super::crs::Crs;
use crate::error::{Code, Result};

/// A world file's numbers place the centre of the first pixel. Programs in many countries write them with decimal
/// commas.
pub fn read_world_file(text: &str) -> Result<Affine> {
    let numbers = text.split_whitespace().map_while(|number| number.replace(',', ".").parse().ok());
    let [a, d, b, e, c, f] = numbers.collect::<Vec<f64>>()[..] else {
        return Err(Code::DamagedPicture.because("the picture's world file must have six numbers, one on each line"));
    };
    Ok(Affine([[a, b, c], [d, e, f]]).after(Affine::shift(-0.5, -0.5)))
}

pub fn write_world_file(transform: Affine) -> String {
    let [[a, b, c], [d, e, f]] = transform.after(Affine::shift(0.5, 0.5)).0;
    [a, d, b, e, c, f].map(|number| format!("{number}\n")).concat()
}

/// What an `.aux.xml` says of a picture's place.
#[derive(Default)]
pub struct GdalMetadata {
    pub transform: Option<Affine>,
    /// The definition of the coordinate system.
    pub system: Option<String>,
    pub has_control_points: bool,
}

pub fn read_gdal_metadata(xml: &str) -> Result<GdalMetadata> {
    let damaged = |why: &str| Code::DamagedPicture.because(format!("the picture's .aux.xml cannot be read: {why}"));
    let document = roxmltree::Document::parse(xml).map_err(|why| damaged(&why.to_string()))?;
    let text_of = |name| document.root_element().children().find(|node| node.has_tag_name(name))?.text();
    let transform = text_of("GeoTransform").map(|text| {
        match text.split(',').map_while(|number| number.trim().parse().ok()).collect::<Vec<f64>>()[..] {
            [c, a, b, f, d, e] => Ok(Affine([[a, b, c], [d, e, f]])),
            _ => Err(damaged("its GeoTransform must have six numbers")),
        }
    });
    // ArcGIS keeps its system and its control points in a GeodataXform, either at the top or inside a Metadata.
    let arcgis = descendant(document.root(), "GeodataXform");
    let arcgis_system =
        || descendant(arcgis?.children().find(|node| node.has_tag_name("SpatialReference"))?, "WKT")?.text();
    let is_stated = |text: &&str| !text.trim().is_empty();
    let arcgis_point = arcgis.and_then(|arcgis| descendant(descendant(arcgis, "SourceGCPs")?, "Double"));
    Ok(GdalMetadata {
        transform: transform.transpose()?,
        system: text_of("SRS").filter(is_stated).or_else(arcgis_system).filter(is_stated).map(String::from),
        has_control_points: descendant(document.root(), "GCP").or(arcgis_point).is_some(),
    })
}

fn descendant<'a, 'xml>(node: roxmltree::Node<'a, 'xml>, name: &str) -> Option<roxmltree::Node<'a, 'xml>> {
    node.descendants().find(|node| node.has_tag_name(name))
}

pub fn write_gdal_metadata(Affine([[a, b, c], [d, e, f]]): Affine, crs: &Crs) -> String {
    let srs = escape_fmt(&crs.definition);
    format!(
        "<PAMDataset>\n  <SRS>{srs}</SRS>\n  <GeoTransform>{c}, {a}, {b}, {f}, {d}, {e}</GeoTransform>\n</PAMDataset>\n"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_written_is_read_back() {
        let mut rng = fastrand::Rng::with_seed(27);
        for _ in 0..100 {
            let transform = Affine([(); 2].map(|()| [(); 3].map(|()| f64::from(rng.i32(..)) / 64.0)));
            let world_file = write_world_file(transform);
            for text in [world_file.replace('\n', "\r\n"), world_file.replace('.', ","), format!(" {world_file}\n")] {
                assert_eq!(read_world_file(&text), Ok(transform));
            }
            let read = read_gdal_metadata(&write_gdal_metadata(transform, &Crs::unknown("a <b> & c"))).unwrap();
            assert_eq!((read.transform, read.system), (Some(transform), Some(r#"LOCAL_CS["a <b> & c"]"#.into())));
        }
        assert!(read_world_file("1\n0\n0\n-1\n5\n").is_err());
    }
}
