//! The result picture, drawn and encoded.

use std::sync::Arc;

use crate::codec::{self, Encoding};
use crate::error::{Code, Result};
use crate::options::{Delivery, Format, Options};
use crate::pipeline::{Outcome, Permit, Segmentation};
use crate::vision::{self, ColorBy, Fonts, Picture, Render, Style};

/// Gives `None` if the options ask for no picture.
pub fn encoding(options: &Options) -> Option<Encoding> {
    match options.format {
        Format::Json => (options.overlay != Delivery::None).then_some(Encoding::Png),
        Format::Png => Some(Encoding::Png),
        Format::Jpeg => Some(Encoding::Jpeg(options.quality as u8)),
        Format::Yolo | Format::Coco | Format::Mot => None,
    }
}

pub fn style<'a>(found: &'a Segmentation, options: &Options, fonts: &'a Fonts) -> Style<'a> {
    let Options { boxes, labels, opacity, margin, .. } = *options;
    let tracks = found.tracks.as_deref();
    let color_by = options.color_by.unwrap_or(if tracks.is_some() { ColorBy::Instance } else { ColorBy::Class });
    Style { boxes, labels, color_by, opacity, margin, fonts, names: &found.profile.names, tracks }
}

pub fn render(
    picture: Picture,
    encoding: Encoding,
    found: &Segmentation,
    options: &Options,
    fonts: &Fonts,
    permit: &Permit,
) -> Result<Vec<u8>> {
    let style = style(found, options, fonts);
    let drawing = vision::draw(picture, &found.instances, options.render, &style, &|| permit.go_on())?;
    permit.go_on()?;
    codec::encode(drawing, encoding)
}

/// The outcome's overlay in the usual look, as a JPEG that is small enough to be one of many in a page.
pub async fn small_overlay(outcome: Outcome, fonts: Arc<Fonts>) -> Result<Vec<u8>> {
    let Outcome { segmentation: found, picture, permit, .. } = outcome;
    let draw = move |permit: &Permit| {
        let style = style(&found, &Options::default(), &fonts);
        let drawing = vision::draw(kept(picture)?, &found.instances, Render::Overlay, &style, &|| permit.go_on())?;
        codec::encode(drawing.shrunk_to(1024), Encoding::Jpeg(80))
    };
    permit.on_worker(draw).await
}

/// The pixels of an outcome for which they were asked.
pub fn kept(picture: Option<Picture>) -> Result<Picture> {
    picture.ok_or_else(|| Code::Internal.because("the pixels were not kept; please report this"))
}
