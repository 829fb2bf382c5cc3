//! What comes out of the pipeline for one picture.

use std::sync::Arc;

use seggate_vision::codec::IccProfile;
use seggate_vision::geo::Georeference;
use seggate_vision::warning::{self, Warning};
use seggate_vision::{
    Counts, FigurePose, Instance, MAX_CLASSES, Measurement, Observation, Picture, Similarity, Size, TrackRef,
};

use super::input::Loaded;
use super::permit::Permit;
use super::timings::Timings;
use crate::models::Profile;
use crate::options::Options;

pub struct Outcome {
    pub segmentation: Arc<Segmentation>,
    pub file: Loaded,
    /// The picture is kept only if its pixels are needed.
    pub picture: Option<Picture>,
    pub timings: Timings,
    /// Whatever is made of the outcome is made under this permit.
    pub permit: Arc<Permit>,
}

/// What a model found in a picture.
#[derive(Clone)]
pub struct Segmentation {
    /// The name of the model.
    pub model: String,
    /// The version that answered; empty if the server does not say.
    pub version: String,
    #[doc(hidden)]
    pub profile: Arc<Profile>,
    /// The size of the upright picture.
    pub size: Size,
    /// The picture's colour profile, unless it is sRGB.
    pub icc_profile: Option<IccProfile>,
    /// Where the picture lies on the earth, if that is known and the options have a use for it.
    pub georeference: Option<Georeference>,
    /// How many tiles the model was shown besides the whole picture.
    pub tiles: usize,
    /// The objects, in pixels of the upright picture, with the best confidence first.
    pub instances: Vec<Instance>,
    /// What only a frame of a video has.
    #[doc(hidden)]
    pub in_video: Option<FrameTracks>,
    /// With zones or lines: what a picture holds, or a video's counts up to this frame.
    pub counts: Option<Counts>,
    /// With `group`, these replace the model's class names.
    pub(super) grouped_names: Option<Arc<[String]>>,
    /// Whether a cap dropped instances that passed the threshold.
    pub truncated: bool,
    /// What may make the result differ from what its reader expects.
    pub warnings: Vec<Warning>,
}

/// What the tracker adds to a frame's segmentation.
#[derive(Clone)]
pub struct FrameTracks {
    /// The track of each instance, in the instances' order.
    pub tracks: Vec<TrackRef>,
    /// If the video is counted, the tracks that were seen only as weak detections or in classes that are not reported.
    pub unreported: Vec<Observation>,
    /// The transform from scene space to this frame.
    pub camera: Similarity,
    /// Where the lines and zones lie, which follow as much of `camera` as `camera_motion` says.
    pub figures: FigurePose,
    /// What the class ids in the counts and events stand for, once the frame is counted. A live video's list also has
    /// the classes of the model's earlier revisions.
    pub counted_names: Option<Arc<[String]>>,
    /// If the video is both counted and hidden, what the options for hiding have found, with tracks of its own.
    pub to_hide: Option<Arc<Segmentation>>,
}

impl Segmentation {
    /// The name that each class id is reported under.
    pub fn names(&self) -> &[String] {
        self.grouped_names.as_deref().unwrap_or(&self.profile.names)
    }

    /// The revision of the model that has answered: eight digits, which change with its weights and class names.
    pub fn revision(&self) -> &str {
        &self.profile.revision
    }

    /// The name of each class id in the counts and events.
    #[doc(hidden)]
    pub fn counted_names(&self) -> &[String] {
        self.in_video.as_ref().and_then(|frame| frame.counted_names.as_deref()).unwrap_or(self.names())
    }

    /// The size of an object in this picture, if `options` has `measure` or `pixel_size`, and the object has a mask.
    pub fn measure(&self, instance: &Instance, options: &Options) -> Option<Measurement> {
        let mask = instance.mask.as_ref().filter(|_| options.measures())?;
        Measurement::of(mask, options.pixel_size, self.georeference.as_ref())
    }

    /// In a video, the track of each instance.
    #[doc(hidden)]
    pub fn tracks(&self) -> Option<&[TrackRef]> {
        self.in_video.as_ref().map(|frame| &frame.tracks[..])
    }

    /// The transform from scene space to this frame. Outside a video it moves nothing.
    #[doc(hidden)]
    pub fn camera(&self) -> Similarity {
        self.in_video.as_ref().map_or(Similarity::STILL, |frame| frame.camera)
    }

    /// Where the lines and zones lie in this frame. Outside a video, they lie where they were given.
    #[doc(hidden)]
    pub fn figures(&self) -> FigurePose {
        self.in_video.as_ref().map_or_else(FigurePose::default, |frame| frame.figures)
    }

    /// What a hiding render paints over.
    #[doc(hidden)]
    pub fn to_hide(&self) -> &Self {
        self.in_video.as_ref().and_then(|frame| frame.to_hide.as_deref()).unwrap_or(self)
    }

    /// In a video, where each track was seen in this frame, whether or not it is reported.
    #[doc(hidden)]
    pub fn observations(&self) -> Vec<Observation> {
        let Some(frame) = &self.in_video else { return Vec::new() };
        let tracked = self.instances.iter().zip(&frame.tracks);
        let reported = tracked.map(|(instance, &track)| Observation::of(instance, track, true));
        reported.chain(frame.unreported.iter().copied()).collect()
    }

    /// Adds a warning if the result is truncated, for the formats that have no field for that.
    pub(super) fn warn_if_truncated(&mut self) -> Option<Warning> {
        let message = "a cap has dropped objects that passed the threshold; raise max_det, or conf";
        let warning = self.truncated.then(|| Warning { code: "truncated", message: message.into() });
        self.warnings.extend(warning.clone());
        warning
    }

    /// Adds what the model at this place among several has found. Its class ids move past those of the ones before.
    pub(super) fn add_from(&mut self, place: usize, other: Self) {
        let moved = |instance: Instance| Instance { class_id: place * MAX_CLASSES + instance.class_id, ..instance };
        self.instances.extend(other.instances.into_iter().map(moved));
        self.instances.sort_by(|one, other| other.confidence.total_cmp(&one.confidence));
        self.truncated |= other.truncated;
        warning::add_new(&mut self.warnings, other.warnings);
    }
}

/// Says why sizes that were asked for are missing, or are in pixels on a map.
pub(super) fn size_warning(
    profile: &Profile,
    place: Option<&Georeference>,
    size: Size,
    options: &Options,
) -> Option<Warning> {
    if options.measures() && !profile.has_masks() {
        let message = "the model gives only boxes, so no detection has a size; measuring needs a model with masks";
        return Some(Warning { code: "no_sizes", message: message.into() });
    }
    let place = place.filter(|_| options.measure && options.pixel_size.is_none())?;
    let centre = place.pixel_to_map([size.width, size.height].map(|side| f64::from(side) / 2.0));
    let message =
        "the picture's coordinate system is not stated or not understood, so sizes are in pixels; give pixel_size";
    place.crs.to_degrees(centre).is_none().then(|| Warning { code: "sizes_in_pixels", message: message.into() })
}
