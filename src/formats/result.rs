//! One picture's result, in the format that its options ask for.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use seggate_engine::options::{Delivery, Format, Masks, Options};
use seggate_engine::pipeline::{Needs, Outcome, Permit, Segmentation, Timings, timed};
use seggate_vision::error::{Code, Result};
use seggate_vision::geo::Georeference;
use seggate_vision::{Fonts, Picture, Render};

use super::coco::{self, CocoResult};
use super::geojson::{self, GEOJSON, GEOJSON_SUFFIX};
use super::json::{JSON, to_json};
use super::report::{self, Report};
use super::{picture, yolo};
use crate::storage::{BOXES_SUFFIX, NewFile, PNG_SUFFIX, ResultStore, Role};

/// What the pipeline must keep of a picture, for a result with these options.
pub fn needs(options: &Options) -> Needs {
    let pixels = picture::encoding(options).is_some();
    let is_label_file = matches!(options.format, Format::Yolo | Format::Coco | Format::Geojson);
    Needs { masks: pixels || is_label_file || options.masks != Masks::None || options.measures(), pixels }
}

pub fn check_for_pictures(options: &Options) -> Result<()> {
    if options.format == Format::Mot {
        return Err(Code::BadOption.because("format=mot is for videos, and this is a picture"));
    }
    Ok(())
}

/// What follows the stem in the name of a stored result; `None` if these options give no file.
pub fn suffix(options: &Options) -> Option<&'static str> {
    match options.format {
        Format::Json => (options.overlay == Delivery::File).then_some(PNG_SUFFIX),
        Format::Png => Some(PNG_SUFFIX),
        Format::Jpeg => Some("-seg.jpg"),
        // YOLO's tools look for labels under the picture's own stem.
        Format::Yolo | Format::Mot => Some(".txt"),
        Format::Coco => Some("-seg.json"),
        Format::Geojson => Some(GEOJSON_SUFFIX),
    }
}

/// The files that keep a result PNG in its place on a map.
pub fn place_files(georeference: &Georeference) -> [NewFile; 2] {
    [
        (Role::WorldFile, "-seg.pgw", georeference.world_file().into()),
        (Role::GdalMetadata, "-seg.png.aux.xml", georeference.gdal_metadata().into()),
    ]
}

pub struct Written {
    pub report: Report,
    pub file: Option<ResultFile>,
    /// These are the pipeline's timings, with the writing added.
    pub timings: Timings,
    pub permit: Arc<Permit>,
}

pub struct ResultFile {
    pub contents: Contents,
    /// These are stored beside a georeferenced picture's mask.
    place_files: Vec<NewFile>,
}

pub enum Contents {
    /// With `overlay=file`, the pair is stored and the report says where.
    Pair { png: Vec<u8>, boxes: String },
    /// With any `format` but `json`, the server sends this in place of the report, and a batch run stores it.
    Document(Document),
}

impl ResultFile {
    pub fn byte_size(&self) -> usize {
        match &self.contents {
            Contents::Pair { png, boxes } => png.len() + boxes.len(),
            Contents::Document(document) => document.bytes.len(),
        }
    }

    pub fn add_to(self, store: &mut ResultStore, options: &Options) -> Result<()> {
        let mut files = self.place_files;
        match self.contents {
            Contents::Pair { png, boxes } => {
                files.extend([(Role::Boxes, BOXES_SUFFIX, boxes.into()), (Role::Overlay, PNG_SUFFIX, png)])
            }
            Contents::Document(Document { media_type, bytes }) => {
                let role = if media_type.starts_with("image/") { Role::Overlay } else { Role::Labels };
                files.extend(suffix(options).map(|suffix| (role, suffix, bytes)));
            }
        }
        files.into_iter().try_for_each(|(role, suffix, bytes)| store.add(role, suffix, bytes))
    }
}

pub struct Document {
    pub media_type: &'static str,
    pub bytes: Vec<u8>,
}

pub struct ResultWriter {
    pub options: Options,
    pub fonts: Arc<Fonts>,
    /// The picture's name, as the client knows it.
    pub file_id: String,
}

impl ResultWriter {
    /// Draws and serialises on a worker, under the outcome's permit.
    pub async fn write(self, outcome: Outcome) -> Result<Written> {
        let Outcome { segmentation, picture, mut timings, permit, .. } = outcome;
        let write = move |permit: &Permit| {
            let (picture, render) = timed(|| self.render(picture, &segmentation, permit))?;
            let (detections, encoding) = timed(|| report::detections(&segmentation, &self.options, permit))?;
            timings.postprocess += encoding;
            if picture.is_some() {
                timings.render += render;
            }

            let report = Report::new(self.file_id.clone(), &segmentation, detections, timings);
            let mut report = report.with_counts(&segmentation, &self.options);
            if (self.options.format, self.options.overlay) == (Format::Json, Delivery::Inline) {
                report.overlay_base64 = picture.map(|png| BASE64_STANDARD.encode(png));
                return Ok((report, None, timings));
            }
            Ok((report, self.file(picture, &segmentation, permit)?, timings))
        };
        let (report, file, timings) = permit.on_worker(write).await?;
        Ok(Written { report, file, timings, permit })
    }

    fn render(&self, picture: Option<Picture>, found: &Segmentation, permit: &Permit) -> Result<Option<Vec<u8>>> {
        let Some(encoding) = picture::encoding(&self.options) else { return Ok(None) };
        let picture = picture::kept(picture)?;
        picture::render(picture, encoding, &found.instances, found, &self.options, &self.fonts, permit).map(Some)
    }

    /// `picture` is the encoded result picture, if the options ask for one.
    fn file(&self, picture: Option<Vec<u8>>, found: &Segmentation, permit: &Permit) -> Result<Option<ResultFile>> {
        let document = |media_type, bytes| Contents::Document(Document { media_type, bytes });
        let place = found.georeference.as_ref().filter(|_| picture.is_some() && self.options.render == Render::Mask);
        let contents = match self.options.format {
            Format::Json => picture.map(|png| Contents::Pair { png, boxes: yolo::box_lines(found) }),
            Format::Png => picture.map(|png| document("image/png", png)),
            Format::Jpeg => picture.map(|jpeg| document("image/jpeg", jpeg)),
            Format::Yolo => {
                let lines = yolo::outline_lines(found, self.options.simplify, permit)?;
                Some(document("text/plain; charset=utf-8", lines.into_bytes()))
            }
            Format::Geojson => Some(document(GEOJSON, geojson::document(found, &self.options, permit)?)),
            Format::Mot => check_for_pictures(&self.options).map(|()| None)?,
            Format::Coco => {
                let image_id = self.options.image_id.unwrap_or_else(|| coco::image_id_of(&self.file_id));
                Some(document(JSON, to_json(&CocoResult::list(found, image_id, permit)?)?))
            }
        };
        Ok(contents
            .map(|contents| ResultFile { contents, place_files: place.into_iter().flat_map(place_files).collect() }))
    }
}
