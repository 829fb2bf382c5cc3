//! The result picture, drawn and encoded.

use crate::error::Result;
use crate::options::{Delivery, Format, Options};
use crate::pipeline::{Permit, Segmentation};
use crate::vision::{self, Encoding, Fonts, Picture, Style};

/// Gives `None` if the options ask for no picture.
pub fn encoding(options: &Options) -> Option<Encoding> {
    match options.format {
        Format::Json => (options.overlay != Delivery::None).then_some(Encoding::Png),
        Format::Png => Some(Encoding::Png),
        Format::Jpeg => Some(Encoding::Jpeg),
        Format::Yolo | Format::Coco => None,
    }
}

pub fn render(
    picture: Picture,
    encoding: Encoding,
    segmentation: &Segmentation,
    options: &Options,
    fonts: &Fonts,
    permit: &Permit,
) -> Result<Vec<u8>> {
    let names = &segmentation.profile.names;
    let Options { boxes, labels, color_by, opacity, .. } = *options;
    let style = Style { boxes, labels, color_by, opacity, fonts, names };
    let drawing = vision::draw(picture, &segmentation.instances, options.render, &style, &|| permit.go_on())?;
    permit.go_on()?;
    vision::encode(drawing, encoding)
}
