//! The part of the earth around a raster. A projection fails or folds over far from its own region, so an area is cut
//! down to this part before it is projected.

use super::grid::bounds;
use crate::geo::{Crs, Georeference};
use crate::geometry::Size;

pub(super) type Ring = Vec<[f64; 2]>;

/// The margin around a raster, as a share of its longer side. It is wider than one of the [`CELLS`].
const MARGIN_SHARE: f64 = 0.05;
/// A raster's longitudes and latitudes are judged on a grid of so many cells a side.
const CELLS: u32 = 32;
const WHOLE_EARTH: [[f64; 2]; 2] = [[-180.0, -90.0], [180.0, 90.0]];
/// A map's own numbers may be anything, but no real one lies over two turns from Greenwich.
const MAX_LONGITUDE: f64 = 720.0;
/// A cylinder ends at the pole, just short of it as Mercator's does, or where Web Mercator does.
const LAST_LATITUDES: [f64; 3] = [90.0, 89.9, 85.051_128];

pub(super) struct Surroundings<'a> {
    crs: &'a Crs,
    cylinder: Option<Cylinder>,
    /// The south-west and north-east corners. Longitudes go on past 180, as the raster does.
    bounds: [[f64; 2]; 2],
}

/// A system whose x grows evenly with longitude, such as degrees or Mercator. Its maps may go on past its seam.
#[derive(Clone, Copy)]
struct Cylinder {
    x_of_greenwich: f64,
    x_per_degree: f64,
    last_latitude: f64,
}

impl<'a> Surroundings<'a> {
    pub fn of(map: &'a Georeference, size: Size) -> Self {
        let margin = MARGIN_SHARE * f64::from(size.width.max(size.height));
        let along =
            |side: u32, cell: u32| (f64::from(side) + 2.0 * margin) * f64::from(cell) / f64::from(CELLS) - margin;
        let pixels = (0..=CELLS).flat_map(|row| (0..=CELLS).map(move |column| [column, row]));
        let pixels = pixels.map(|[column, row]| [along(size.width, column), along(size.height, row)]);
        let grid: Vec<_> = pixels.map(|pixel| map.pixel_to_map(pixel)).collect();
        let cylinder = Cylinder::of(&map.crs);
        let bounds = match cylinder {
            Some(cylinder) => cylinder.bounds_of(&grid),
            None => bounds_in_degrees(&map.crs, &grid).unwrap_or(WHOLE_EARTH),
        };
        Self { crs: &map.crs, cylinder, bounds }
    }

    /// Whether the map's coordinates repeat with each turn round the earth.
    pub fn repeats(&self) -> bool {
        self.cylinder.is_some()
    }

    /// The pieces of a ring in degrees that lie here, moved by whole turns to the raster's side of the earth.
    pub fn pieces_of(&self, ring: &Ring) -> impl Iterator<Item = Ring> {
        let [[own_west, _], [own_east, _]] = bounds(ring.iter().copied());
        // A ring of over one turn would overlap itself.
        let middle = own_west.midpoint(own_east);
        let ring = clipped(ring.clone(), [[middle - 180.0, -90.0], [middle + 180.0, 90.0]]);
        let [[west, _], [east, _]] = self.bounds;
        let turns = ((west - middle - 180.0) / 360.0).ceil() as i32..=((east - middle + 180.0) / 360.0).floor() as i32;
        let moved = move |turns: i32| ring.iter().map(|&[x, y]| [x + 360.0 * f64::from(turns), y]).collect();
        turns.map(moved).map(|ring| clipped(ring, self.bounds))
    }

    /// A point of such a piece, in map coordinates.
    pub fn project(&self, degrees @ [longitude, latitude]: [f64; 2]) -> Option<[f64; 2]> {
        let Some(cylinder) = self.cylinder else { return self.crs.project(degrees) };
        let [_, y] = self.crs.project([0.0, latitude])?;
        Some([cylinder.x_of_greenwich + longitude * cylinder.x_per_degree, y])
    }
}

impl Cylinder {
    fn of(crs: &Crs) -> Option<Self> {
        let thirds = |latitude| [-120.0, 0.0, 120.0].map(|longitude| crs.project([longitude, latitude]));
        let low: Ring = thirds(10.0).into_iter().collect::<Option<_>>()?;
        let high: Ring = thirds(40.0).into_iter().collect::<Option<_>>()?;
        let [[left, bottom], [right, top]] = bounds(low.iter().copied());
        let has_straight_parallels = top - bottom < 1e-6;
        let has_upright_meridians = low.iter().zip(&high).all(|(low, high)| (low[0] - high[0]).abs() < 1e-6);
        let is_shown = |latitude: f64| crs.project([0.0, latitude]).is_some();
        let last_latitude = LAST_LATITUDES.into_iter().find(|&latitude| is_shown(latitude) && is_shown(-latitude))?;
        // Wherever the seam lies, the outer two of the three meridians are two thirds of a turn apart.
        let cylinder = Self { x_of_greenwich: low[1][0], x_per_degree: (right - left) / 240.0, last_latitude };
        (has_straight_parallels && has_upright_meridians).then_some(cylinder)
    }

    fn bounds_of(self, points: &[[f64; 2]]) -> [[f64; 2]; 2] {
        let [[left, _], [right, _]] = bounds(points.iter().copied());
        let longitude = |x: f64| ((x - self.x_of_greenwich) / self.x_per_degree).clamp(-MAX_LONGITUDE, MAX_LONGITUDE);
        [[longitude(left), -self.last_latitude], [longitude(right), self.last_latitude]]
    }
}

/// The box in degrees around a grid of map coordinates. Gives `None` if a part of the grid is off the earth.
fn bounds_in_degrees(crs: &Crs, grid: &[[f64; 2]]) -> Option<[[f64; 2]; 2]> {
    let places: Ring = grid.iter().map(|&point| crs.to_degrees(point)).collect::<Option<_>>()?;
    let [first, _] = *places.first()?;
    let [[west, south], [east, north]] = bounds(places.into_iter().map(|place| near_longitude(place, first)));
    if east - west < 180.0 {
        return Some([[west, south], [east, north]]);
    }
    // The grid goes round a pole, or round much of the earth.
    let [[left, bottom], [right, top]] = bounds(grid.iter().copied());
    let is_inside = |[x, y]: [f64; 2]| (left..=right).contains(&x) && (bottom..=top).contains(&y);
    let reaching =
        |pole: f64, latitude: f64| if crs.project([0.0, pole]).is_some_and(is_inside) { pole } else { latitude };
    Some([[-180.0, reaching(-90.0, south)], [180.0, reaching(90.0, north)]])
}

/// The same place, moved by whole turns to within half a turn of the `other` longitude.
pub(super) fn near_longitude([longitude, latitude]: [f64; 2], other: f64) -> [f64; 2] {
    [longitude + ((other - longitude) / 360.0).round() * 360.0, latitude]
}

/// Each edge's two ends. The last edge leads back to the first point.
pub(super) fn edges(ring: &Ring) -> impl Iterator<Item = ([f64; 2], [f64; 2])> {
    ring.iter().copied().zip(ring.iter().copied().cycle().skip(1))
}

/// The part of a ring inside a box, by Sutherland and Hodgman's method.
fn clipped(mut ring: Ring, [low, high]: [[f64; 2]; 2]) -> Ring {
    for (axis, limit, inward) in [(0, low[0], 1.0), (1, low[1], 1.0), (0, high[0], -1.0), (1, high[1], -1.0)] {
        let is_inside = |point: [f64; 2]| (point[axis] - limit) * inward >= 0.0;
        let mut kept = Vec::new();
        for (from, to) in edges(&ring) {
            if is_inside(from) {
                kept.push(from);
            }
            if is_inside(from) != is_inside(to) {
                let share = (limit - from[axis]) / (to[axis] - from[axis]);
                let mut crossing = [0, 1].map(|axis| from[axis] + share * (to[axis] - from[axis]));
                crossing[axis] = limit;
                kept.push(crossing);
            }
        }
        ring = kept;
    }
    ring
}
