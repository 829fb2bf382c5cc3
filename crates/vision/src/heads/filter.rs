//! Which of a model's candidates become instances.

/// A model is less sure of an object that a seam cuts, so pieces down to this may join one that passes.
const PIECE_THRESHOLD: f32 = 0.1;
/// The most objects in a tiled picture. The densest pictures of DOTA, an aerial set, have about 20,000.
pub const MAX_MERGED: usize = 100_000;

#[derive(Clone, Debug)]
pub struct Filter {
    /// The confidence to exceed, by class id. Infinity leaves a class out.
    pub thresholds: Vec<f32>,
    /// The threshold for ids past the end of `thresholds`: some layouts do not show how many classes there are.
    pub other_classes: f32,
    /// In a window of a tiled picture, the classes that are not left out are also admitted above this confidence.
    pub piece_threshold: Option<f32>,
    /// The IoU above which NMS keeps only the better of two boxes.
    pub iou: f32,
    /// Whether a box also suppresses boxes of other classes.
    pub agnostic: bool,
    /// Whether a row is a candidate for each class that passes, and not only for its best.
    pub multi_label: bool,
    /// Whether YOLO's boxes, masks and confidences are improved after NMS.
    pub refine: bool,
    /// The most instances in one window.
    pub max_detections: usize,
    /// The most objects that the windows of a tiled picture are merged into.
    pub max_merged: usize,
    /// Whether the instances will be redacted. An object in a tiled picture then has every pixel that a window gave it.
    pub hides: bool,
    /// The probability that a mask's pixel must exceed. With `None`, no masks are decoded.
    pub mask_threshold: Option<f32>,
}

impl Filter {
    /// The same threshold for every class, and otherwise the options' defaults.
    pub const fn above(conf: f32) -> Self {
        Self {
            thresholds: Vec::new(),
            other_classes: conf,
            piece_threshold: None,
            iou: 0.45,
            agnostic: false,
            multi_label: false,
            refine: false,
            max_detections: 300,
            max_merged: MAX_MERGED,
            hides: false,
            mask_threshold: Some(0.5),
        }
    }

    /// The filter for each window of a tiled picture.
    pub fn for_pieces(&self) -> Self {
        Self { piece_threshold: Some(PIECE_THRESHOLD), ..self.clone() }
    }

    /// The filter for a model that needs no NMS. Its overlapping boxes are separate objects, unless `agnostic` is set.
    pub(super) fn after_own_nms(&self) -> Self {
        Self { iou: if self.agnostic { self.iou } else { f32::INFINITY }, ..self.clone() }
    }

    /// No class [passes](Self::passes) at this confidence or below.
    pub(super) fn lowest_passing(&self) -> f32 {
        self.thresholds.iter().copied().fold(self.other_classes, f32::min)
    }

    /// No class is [admitted](Self::admits) at this confidence or below.
    pub(super) fn lowest_admitted(&self) -> f32 {
        self.for_a_piece(self.lowest_passing())
    }

    /// The confidence above which this class is [admitted](Self::admits).
    pub(super) fn admitted_above(&self, class_id: usize) -> f32 {
        self.for_a_piece(self.threshold(class_id))
    }

    /// The classes that a row is a candidate for, with their confidences, which are its `scores` times `objectness`.
    pub(super) fn classes_of<'a>(&'a self, scores: &'a [f32], objectness: f32) -> impl Iterator<Item = (usize, f32)> {
        let (best, _) = best_class(scores);
        let classes = if self.multi_label { 0..scores.len() } else { best..best + 1 };
        let confidences = classes.filter_map(move |class_id| Some((class_id, objectness * scores.get(class_id)?)));
        confidences.filter(|&(class_id, confidence)| self.admits(class_id, confidence))
    }

    /// Whether a candidate passes its class's threshold, or is a faint piece that may join one that does.
    pub fn admits(&self, class_id: usize, confidence: f32) -> bool {
        confidence.is_finite() && confidence > self.admitted_above(class_id)
    }

    /// Whether a candidate is confident enough to be an object by itself.
    pub(crate) fn passes(&self, class_id: usize, confidence: f32) -> bool {
        confidence.is_finite() && confidence > self.threshold(class_id)
    }

    fn threshold(&self, class_id: usize) -> f32 {
        *self.thresholds.get(class_id).unwrap_or(&self.other_classes)
    }

    fn for_a_piece(&self, threshold: f32) -> f32 {
        self.piece_threshold.filter(|_| threshold.is_finite()).map_or(threshold, |faint| faint.min(threshold))
    }
}

/// The first class with the highest score, and that score. NaN never wins.
fn best_class(scores: &[f32]) -> (usize, f32) {
    scores.iter().copied().enumerate().fold((0, 0.0), |best, next| if next.1 > best.1 { next } else { best })
}
