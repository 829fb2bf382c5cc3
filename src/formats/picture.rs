//! The result picture, drawn and encoded.

use std::borrow::Cow;
use std::sync::Arc;

use seggate_engine::options::{Delivery, Format, Options};
use seggate_engine::pipeline::{Outcome, Permit, Segmentation};
use seggate_vision::codec::{self, Encoding};
use seggate_vision::error::{Code, Result};
use seggate_vision::{CameraMotion, ColorBy, Figures, Fonts, Instance, Picture, Render, Similarity, Style};

/// Gives `None` if the options ask for no picture.
pub fn encoding(options: &Options) -> Option<Encoding> {
    match options.format {
        Format::Json => (options.overlay != Delivery::None).then_some(Encoding::Png),
        Format::Png => Some(Encoding::Png),
        Format::Jpeg => Some(Encoding::Jpeg(options.quality as u8)),
        Format::Yolo | Format::Coco | Format::Geojson | Format::Mot => None,
    }
}

fn style<'a>(found: &'a Segmentation, options: &Options, fonts: &'a Fonts) -> Style<'a> {
    let Options { boxes, labels, opacity, margin, .. } = *options;
    let tracks = found.tracks();
    let color_by = options.color_by.unwrap_or(if tracks.is_some() { ColorBy::Instance } else { ColorBy::Class });
    Style { boxes, labels, color_by, opacity, margin, fonts, names: found.names(), tracks }
}

/// `instances` are those that were `found`, or what stands for them in a redacted frame.
pub fn render(
    picture: Picture,
    encoding: Encoding,
    instances: &[Instance],
    found: &Segmentation,
    options: &Options,
    fonts: &Fonts,
    permit: &Permit,
) -> Result<Vec<u8>> {
    let drawing = match options.render {
        Render::Cutout | Render::Mask => {
            seggate_vision::draw(picture, instances, options.render, &style(found, options, fonts), &|| {
                permit.check_cancelled()
            })?
        }
        _ => paint(picture, instances, found, options, fonts, permit)?.into(),
    };
    permit.check_cancelled()?;
    codec::encode(drawing, encoding, found.icc_profile.as_deref())
}

/// As [`render`], for a picture that another encoder takes.
pub fn paint(
    picture: Picture,
    instances: &[Instance],
    found: &Segmentation,
    options: &Options,
    fonts: &Fonts,
    permit: &Permit,
) -> Result<Picture> {
    check_nothing_would_show(found.to_hide(), options)?;
    let check_cancelled = || permit.check_cancelled();
    let instances = with_hidden_zones(instances, found, options);
    let mut picture = seggate_vision::draw_frame(
        picture,
        &instances,
        options.render,
        &style(found, options, fonts),
        &check_cancelled,
    )?;
    if let Some(counts) = &found.counts {
        let zones = if hides_zones(options) { &[] } else { &options.zone[..] };
        let figures = Figures {
            lines: &options.line,
            zones,
            counts,
            camera: found.figures().drawn,
            is_video: found.tracks().is_some(),
        };
        figures.draw(&mut picture, fonts, &check_cancelled)?;
    }
    Ok(picture)
}

/// A hiding render covers each zone too, for what the model has missed there. A zone may stand for a part of the frame,
/// such as a burnt-in stamp, or of the scene. So it is covered where it was drawn, and where the scene has carried it.
/// A pan that is taken for a belt must uncover nothing, so only `camera_motion=none` leaves out the second place.
pub fn with_hidden_zones<'a>(
    instances: &'a [Instance],
    found: &Segmentation,
    options: &Options,
) -> Cow<'a, [Instance]> {
    if !hides_zones(options) {
        return instances.into();
    }
    let mut places = vec![Similarity::STILL, found.figures().drawn];
    places.extend((options.camera_motion != CameraMotion::None).then(|| found.camera()));
    places.dedup();
    let zones = options.zone.iter().flat_map(|zone| places.iter().filter_map(|&place| zone.cover(place, found.size)));
    instances.iter().cloned().chain(zones).collect()
}

fn hides_zones(options: &Options) -> bool {
    options.render.hides_objects() && options.hide_zones && !options.zone.is_empty()
}

fn check_nothing_would_show(found: &Segmentation, options: &Options) -> Result<()> {
    if found.truncated && options.render.hides_objects() {
        return Err(Code::TooManyObjects.because(format!(
            "it has more than the {} objects that were kept, so some would show; raise --max-det, or if the model has a \
             cap of its own, that cap (`seggate package --top-k`) or --conf",
            found.instances.len()
        )));
    }
    Ok(())
}

/// The outcome's overlay in the usual look, as a JPEG that is small enough to be one of many in a page.
pub async fn small_overlay(outcome: Outcome, fonts: Arc<Fonts>) -> Result<Vec<u8>> {
    let Outcome { segmentation: found, picture, permit, .. } = outcome;
    let draw = move |permit: &Permit| {
        let style = style(&found, &Options::default(), &fonts);
        let drawing = seggate_vision::draw(kept(picture)?, &found.instances, Render::Overlay, &style, &|| {
            permit.check_cancelled()
        })?;
        codec::encode(drawing.shrunk_to(1024), Encoding::Jpeg(80), found.icc_profile.as_deref())
    };
    permit.on_worker(draw).await
}

/// Unwraps an outcome's picture, which the caller must have asked the pipeline to keep.
pub fn kept(picture: Option<Picture>) -> Result<Picture> {
    picture.ok_or_else(|| Code::Internal.because("the pixels were not kept; please report this"))
}
