//! Places georeferenced files on one pixel grid, and refuses those that do not fit together.

use crate::error::{Code, Result};
use crate::geo::Georeference;
use crate::geometry::{Size, Window};

/// Files have the same pixels if no corner strays further from the grid than this, in pixels.
const MAX_DRIFT: f64 = 0.25;

/// The part of the earth that one file shows.
#[derive(Clone)]
pub struct Footprint {
    /// The file's name, for messages.
    pub name: String,
    pub size: Size,
    pub georeference: Georeference,
}

/// The smallest raster that holds some files.
pub struct Grid {
    pub size: Size,
    pub georeference: Georeference,
    /// Where each file lies, to the nearest pixel.
    pub places: Vec<Window>,
}

impl Grid {
    /// The first file gives the system and the pixels' size.
    pub fn holding(files: &[Footprint]) -> Result<Self> {
        let first = files.first().ok_or_else(|| Code::FileNotFound.because("the mosaic has no files"))?;
        let offsets: Vec<[f64; 2]> = files.iter().map(|file| first.offset_of(file)).collect::<Result<_>>()?;
        let ends = files.iter().zip(&offsets).map(|(file, [x, y])| [x + file.width(), y + file.height()]);
        let [[left, top], [right, bottom]] = bounds(offsets.iter().copied().chain(ends));
        if (right - left).max(bottom - top) > f64::from(u32::MAX / 2) {
            return Err(Code::PictureTooLarge.because("the files lie too far apart to be one raster"));
        }
        let place = |(file, [x, y]): (&Footprint, &[f64; 2])| Window {
            x: (x - left) as u32,
            y: (y - top) as u32,
            size: file.size,
        };
        Ok(Self {
            size: Size::new((right - left) as u32, (bottom - top) as u32),
            georeference: first.georeference.starting_at([left, top]),
            places: files.iter().zip(&offsets).map(place).collect(),
        })
    }
}

impl Footprint {
    /// Whether the two are in one system, and overlap or share an edge.
    pub fn touches(&self, other: &Self) -> bool {
        let reaches = |one: &Self, other: &Self| {
            let [[left, top], [right, bottom]] = bounds(one.corners_of(other).into_iter());
            left < one.width() + 1.0 && top < one.height() + 1.0 && right > -1.0 && bottom > -1.0
        };
        reaches(self, other) && reaches(other, self) && self.has_system_of(other)
    }

    /// The column and the row of this file's grid at which the `other` starts.
    fn offset_of(&self, other: &Self) -> Result<[f64; 2]> {
        let misfit = |how: String| {
            let advice = "bring them to one system and resolution with `gdalwarp`, or run them apart";
            Code::UnsupportedPicture.because(format!("{:?} does not fit {:?}: {how}; {advice}", other.name, self.name))
        };
        if !self.has_system_of(other) {
            let [theirs, ours] = [other, self].map(|file| &file.georeference.crs.name);
            return Err(misfit(format!("its coordinate system is {theirs:?}, and not {ours:?}")));
        }
        let corners = self.corners_of(other);
        let [left, top] = corners[0];
        let is_on_grid = |([x, y], [column, row]): ([f64; 2], [f64; 2])| {
            (x - left - column).abs() <= MAX_DRIFT && (y - top - row).abs() <= MAX_DRIFT
        };
        if !corners.into_iter().zip(other.corners()).all(is_on_grid) {
            let (theirs, ours) = (other.pixel_size(), self.pixel_size());
            return Err(misfit(match theirs == ours {
                true => "its pixels are turned or flipped".into(),
                false => format!("its pixels measure {theirs}, and not {ours}"),
            }));
        }
        Ok([left.round(), top.round()])
    }

    /// One system may be written as an EPSG code in one file and as WKT in the next, so both must agree on some places.
    fn has_system_of(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.georeference.crs, &other.georeference.crs);
        let agree_at = |pixel| ours.agrees_with(theirs, other.georeference.pixel_to_map(pixel));
        ours.definition == theirs.definition
            || (ours.converts_to_wgs84() && theirs.converts_to_wgs84() && other.corners().into_iter().all(agree_at))
    }

    /// The corners of the `other` file, in this one's pixels.
    fn corners_of(&self, other: &Self) -> [[f64; 2]; 4] {
        other.corners().map(|corner| self.georeference.map_to_pixel(other.georeference.pixel_to_map(corner)))
    }

    fn corners(&self) -> [[f64; 2]; 4] {
        [[0.0, 0.0], [self.width(), 0.0], [0.0, self.height()], [self.width(), self.height()]]
    }

    /// A pixel's sides in map units, as text.
    fn pixel_size(&self) -> String {
        let [[x, y], right, below] = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]].map(|at| self.georeference.pixel_to_map(at));
        let [width, height] = [right, below].map(|[to_x, to_y]| (to_x - x).hypot(to_y - y) as f32);
        format!("{width} by {height}")
    }

    fn width(&self) -> f64 {
        self.size.width.into()
    }

    fn height(&self) -> f64 {
        self.size.height.into()
    }
}

/// The lowest x and y of some points, and the highest.
pub(super) fn bounds(points: impl Iterator<Item = [f64; 2]>) -> [[f64; 2]; 2] {
    let nothing = [[f64::INFINITY; 2], [f64::NEG_INFINITY; 2]];
    points.fold(nothing, |[[x1, y1], [x2, y2]], [x, y]| [[x1.min(x), y1.min(y)], [x2.max(x), y2.max(y)]])
}
