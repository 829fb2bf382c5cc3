//! The polygons that a run is confined to, and the pixels of a raster that lie inside them.

use super::grid::bounds;
use crate::error::{Code, Result};
use crate::geo::{Crs, Georeference};
use crate::geometry::Window;
use crate::instance::Instance;
use crate::mask::{Mask, Span};

/// An edge that is straight in one system is bent in another, so it is followed in steps of about 500 metres.
const STEP_DEGREES: f64 = 0.005;
const MAX_STEPS_IN_EDGE: f64 = 256.0;

type Ring = Vec<[f64; 2]>;

/// Polygons in the coordinates of their own system. Each is its outer ring and its holes.
pub struct Outlines {
    pub polygons: Vec<Vec<Ring>>,
    /// The name or the WKT of that system.
    pub system: String,
}

/// Polygons in the pixels of one raster. A pixel lies inside if its centre does.
pub struct Area(Vec<Part>);

struct Part {
    rings: Vec<Ring>,
    /// The top left and bottom right corners of the box around the rings.
    bounds: [[f64; 2]; 2],
}

impl Outlines {
    pub fn on(&self, map: &Georeference) -> Result<Area> {
        let corner = self.polygons.iter().flatten().flatten().next().copied().unwrap_or_default();
        let own = Crs::from_text(&self.system, corner).map_err(|_| {
            Code::BadOption.because("the area's `crs` is no EPSG code and no WKT; save it as EPSG:4326")
        })?;
        let part = |rings: &Vec<Ring>| {
            let to_pixels = |ring: Ring| ring.into_iter().map(|point| map.map_to_pixel(point)).collect();
            let rings = rings.iter().map(|ring| converted(ring, &own, &map.crs).map(to_pixels));
            rings.collect::<Result<_>>().map(Part::new)
        };
        self.polygons.iter().map(part).collect::<Result<_>>().map(Area)
    }
}

impl Area {
    pub fn reaches_into(&self, window: Window) -> bool {
        self.0.iter().any(|part| !part.spans_in(window).is_empty())
    }

    /// The part of an object that lies inside, if there is one.
    pub fn clip(&self, object: Instance) -> Option<Instance> {
        let region = object.region();
        let inside = self.within(Window::around(region.bounds().map_or(object.rect, |mask| mask.union(object.rect))));
        // An object's box may reach into the area while its mask does not.
        let is_outside = !region.spans().is_empty() && region.intersection(&inside).spans().is_empty();
        if is_outside { None } else { object.clipped(&inside) }
    }

    fn within(&self, window: Window) -> Mask {
        Mask::covering(self.0.iter().flat_map(|part| part.spans_in(window)))
    }
}

impl Part {
    fn new(rings: Vec<Ring>) -> Self {
        Self { bounds: bounds(rings.iter().flatten().copied()), rings }
    }

    /// The window's pixels inside the polygon by the even-odd rule, so that a ring may wind either way.
    fn spans_in(&self, Window { x, y, size }: Window) -> Vec<Span> {
        // These give the first column and the first row whose centres lie at or past a coordinate.
        let column_at = |at: f64| ((at - 0.5).ceil() as u32).clamp(x, x + size.width);
        let row_at = |at: f64| ((at - 0.5).ceil() as u32).clamp(y, y + size.height);
        let [[left, top], [right, bottom]] = self.bounds;
        if column_at(left) >= column_at(right) || row_at(top) >= row_at(bottom) {
            return Vec::new();
        }
        let mut crossings = Vec::new();
        for ([x1, y1], [x2, y2]) in self.rings.iter().flat_map(edges) {
            let crossing = |row: u32| (row, column_at(x1 + (f64::from(row) + 0.5 - y1) / (y2 - y1) * (x2 - x1)));
            crossings.extend((row_at(y1.min(y2))..row_at(y1.max(y2))).map(crossing));
        }
        crossings.sort_unstable();
        let spans = crossings.as_chunks().0.iter().map(|&[(y, x1), (_, x2)]| Span { y, x1, x2 });
        spans.filter(|span| span.x1 < span.x2).collect()
    }
}

/// A ring of the area in the coordinates of the map's system.
fn converted(ring: &Ring, from: &Crs, to: &Crs) -> Result<Ring> {
    if from.definition == to.definition {
        return Ok(ring.clone());
    }
    let refusal = |why: &str| {
        let (own, maps) = (&from.name, &to.name);
        Code::BadOption.because(format!("the area, in {own:?}, cannot be placed on a map in {maps:?}: {why}"))
    };
    if !(from.converts_to_wgs84() && to.converts_to_wgs84()) {
        return Err(refusal("there is no exact conversion here; save the area in the map's system"));
    }
    let too_far = || refusal("a corner lies beyond what one of the systems shows");
    let mut converted = Vec::new();
    for ([x1, y1], [x2, y2]) in edges(ring) {
        let ends = from.to_degrees([x1, y1]).zip(from.to_degrees([x2, y2]));
        let length = ends.map(|(from, to)| (to[0] - from[0]).hypot(to[1] - from[1])).ok_or_else(too_far)?;
        let steps = (length / STEP_DEGREES).ceil().clamp(1.0, MAX_STEPS_IN_EDGE);
        for share in (0..steps as u32).map(|step| f64::from(step) / steps) {
            let degrees = from.to_degrees([x1 + share * (x2 - x1), y1 + share * (y2 - y1)]);
            converted.push(degrees.and_then(|degrees| to.project(degrees)).ok_or_else(too_far)?);
        }
    }
    Ok(converted)
}

/// Each edge's two ends. The last edge leads back to the first point.
fn edges(ring: &Ring) -> impl Iterator<Item = ([f64; 2], [f64; 2])> {
    ring.iter().copied().zip(ring.iter().copied().cycle().skip(1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Size;

    #[test]
    fn a_pixel_is_inside_if_a_ray_from_its_centre_crosses_an_odd_number_of_edges() {
        let mut rng = fastrand::Rng::with_seed(38);
        for _ in 0..200 {
            let mut ring = || (0..5).map(|_| [(); 2].map(|()| rng.f64() * 60.0 - 15.0)).collect::<Ring>();
            let rings = vec![ring(), ring()];
            let window = Window { x: rng.u32(..10), y: rng.u32(..10), size: Size::new(20, 17) };
            let mask = Area(vec![Part::new(rings.clone())]).within(window);
            for (column, row) in (0..20).flat_map(|right| (0..17).map(move |down| (window.x + right, window.y + down)))
            {
                let (x, y) = (f64::from(column) + 0.5, f64::from(row) + 0.5);
                let is_crossed = |&([x1, y1], [x2, y2]): &([f64; 2], [f64; 2])| {
                    (y1 > y) != (y2 > y) && x < x1 + (y - y1) / (y2 - y1) * (x2 - x1)
                };
                let crossed = rings.iter().flat_map(edges).filter(is_crossed).count();
                assert_eq!(mask.contains(column, row), crossed % 2 == 1);
            }
        }
    }
}
