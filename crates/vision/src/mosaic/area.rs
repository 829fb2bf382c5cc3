//! The polygons that a run is confined to, and the pixels of a raster that lie inside them.

use super::grid::bounds;
use super::surroundings::{Ring, Surroundings, edges, near_longitude};
use crate::error::{Code, Result};
use crate::geo::{Crs, Georeference};
use crate::geometry::{Size, Window};
use crate::instance::Instance;
use crate::mask::{Mask, Span};

/// An edge that is straight in one system is bent in another, so it is followed in steps of about 500 metres.
const STEP_DEGREES: f64 = 0.005;
const MAX_STEPS_IN_EDGE: f64 = 256.0;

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
    /// `size` is that of the raster which the `map` places.
    pub fn on(&self, map: &Georeference, size: Size) -> Result<Area> {
        let corner = self.polygons.iter().flatten().flatten().next().copied().unwrap_or_default();
        let own = Crs::from_text(&self.system, corner).map_err(|_| {
            Code::BadOption.because("the area's `crs` is no EPSG code and no WKT; save it as EPSG:4326")
        })?;
        let surroundings = Surroundings::of(map, size);
        let part = |rings: &Vec<Ring>| {
            let mut pieces = Vec::new();
            for ring in rings {
                pieces.extend(converted(ring, &own, &map.crs, &surroundings)?);
            }
            let to_pixels = |ring: Ring| ring.into_iter().map(|point| map.map_to_pixel(point)).collect();
            Ok(Part::new(pieces.into_iter().map(to_pixels).collect()))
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

/// The pieces of a ring that lie in the map's `surroundings`, in the coordinates of its system.
fn converted(ring: &Ring, from: &Crs, to: &Crs, surroundings: &Surroundings) -> Result<Vec<Ring>> {
    let is_same_system = from.definition == to.definition;
    if is_same_system && !surroundings.repeats() {
        return Ok(vec![ring.clone()]);
    }
    let refusal = |why: &str| {
        let (own, maps) = (&from.name, &to.name);
        Code::BadOption.because(format!("the area, in {own:?}, cannot be placed on a map in {maps:?}: {why}"))
    };
    if !(is_same_system || (from.converts_to_wgs84() && to.converts_to_wgs84())) {
        return Err(refusal("there is no exact conversion here; save the area in the map's system"));
    }
    let too_far = || refusal("a corner lies beyond what one of the systems shows");
    let project = |piece: Ring| {
        let points = edges(&piece).flat_map(|(start, end)| steps(start, end, distance(start, end)));
        points.map(|point| surroundings.project(point)).collect::<Option<Ring>>().ok_or_else(too_far)
    };
    surroundings.pieces_of(&in_degrees(ring, from).ok_or_else(too_far)?).map(project).collect()
}

/// A ring on the 180th meridian goes on past it, and one round a pole is closed through that pole.
fn in_degrees(ring: &Ring, crs: &Crs) -> Option<Ring> {
    if crs.is_geographic() {
        return ring.iter().all(|&point| crs.to_degrees(point).is_some()).then(|| ring.clone());
    }
    let mut places = Ring::new();
    for (start, end) in edges(ring) {
        for point in steps(start, end, distance(crs.to_degrees(start)?, crs.to_degrees(end)?)) {
            let place = crs.to_degrees(point)?;
            places.push(near_longitude(place, places.last().unwrap_or(&place)[0]));
        }
    }
    if let (Some(&first), Some(&[last_longitude, _])) = (places.first(), places.last()) {
        let end = near_longitude(first, last_longitude);
        if (end[0] - first[0]).abs() > 180.0 {
            let pole = 90f64.copysign(first[1]);
            places.extend([end, [end[0], pole], [first[0], pole]]);
        }
    }
    Some(places)
}

/// The points along an edge that is so many `degrees` long, without its end.
fn steps([x1, y1]: [f64; 2], [x2, y2]: [f64; 2], degrees: f64) -> impl Iterator<Item = [f64; 2]> {
    let count = (degrees / STEP_DEGREES).ceil().clamp(1.0, MAX_STEPS_IN_EDGE);
    let shares = (0..count as u32).map(move |step| f64::from(step) / count);
    shares.map(move |share| [x1 + share * (x2 - x1), y1 + share * (y2 - y1)])
}

fn distance([x1, y1]: [f64; 2], [x2, y2]: [f64; 2]) -> f64 {
    (x2 - x1).hypot(y2 - y1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geo::{GeoTags, Sidecars};

    /// How many pixels of a map of 100 by 100 lie in the `boxes`, each of which is its left, bottom, right and top.
    /// The map is its EPSG code, its top left corner and a pixel's side.
    fn covered((code, [left, top], side): (u32, [f64; 2], f64), system: u32, boxes: &[[f64; 4]]) -> u64 {
        let place = format!("<SRS>EPSG:{code}</SRS><GeoTransform>{left},{side},0,{top},0,-{side}</GeoTransform>");
        let sidecars =
            Sidecars { gdal_metadata: Some(format!("<PAMDataset>{place}</PAMDataset>")), ..Sidecars::default() };
        let map = Georeference::read(&GeoTags::default(), &sidecars).unwrap().unwrap();
        let polygon = |&[x1, y1, x2, y2]: &[f64; 4]| vec![vec![[x1, y1], [x2, y1], [x2, y2], [x1, y2]]];
        let outlines = Outlines { polygons: boxes.iter().map(polygon).collect(), system: format!("EPSG:{system}") };
        let size = Size::new(100, 100);
        outlines.on(&map, size).unwrap().within(Window::whole(size)).area()
    }

    const HALF_MERCATOR: f64 = 20_037_508.342_789_244;
    const UTM: (u32, [f64; 2], f64) = (32633, [499_950.0, 5_300_000.0], 1.0);

    #[test]
    fn an_area_finds_its_half_of_a_map_on_any_side_of_the_earth() {
        let (west_of_180, east_of_180) = ([170.0, -90.0, 180.0, 90.0], [-180.0, -90.0, -170.0, 90.0]);
        let across_180 = [(4326, [179.95, 10.0], 0.001), (3857, [HALF_MERCATOR - 50.0, 1e6], 1.0)];
        for map in across_180.into_iter().chain([(3857, [-HALF_MERCATOR - 50.0, 1e6], 1.0), (3031, [-50.0, -1e6], 1.0)])
        {
            for half in [west_of_180, east_of_180] {
                assert_eq!(covered(map, 4326, &[half]), 5000, "{map:?}");
            }
            assert_eq!(covered(map, 3857, &[[-HALF_MERCATOR, -2e7, -1.9e7, 2e7]]), 5000, "{map:?}");
            assert_eq!(covered(map, 4326, &[[-170.0, -90.0, 170.0, 90.0]]), 0, "{map:?}");
        }
        assert_eq!(covered((4326, [199.95, 10.0], 0.001), 4326, &[[-160.0, 0.0, -150.0, 20.0]]), 5000);
        assert_eq!(covered(UTM, 4326, &[[-170.0, -60.0, 15.0, 80.0]]), 5000);
    }

    #[test]
    fn the_whole_earth_covers_any_map() {
        for map in [
            UTM,
            (32760, [819_400.0, 8_118_000.0], 1.0),
            (4326, [100.0, 90.0], 1.8),
            (3857, [-HALF_MERCATOR, HALF_MERCATOR], HALF_MERCATOR / 50.0),
            (3031, [-1_000_300.0, 1e6], 2e4),
            (3035, [2e6, 6e6], 5e4),
            (8857, [-4e6, 4e6], 8e4),
        ] {
            for east in [180.0, 181.0] {
                assert_eq!(covered(map, 4326, &[[-east, -90.0, east, 90.0]]), 10_000, "{map:?}");
            }
        }
        assert_eq!(covered((3031, [-1_000_300.0, 1e6], 2e4), 3976, &[[-3e6, -3e6, 3e6, 3e6]]), 10_000);
    }

    #[test]
    fn a_distant_polygon_neither_fails_a_map_nor_covers_it() {
        for [x, y] in [[105.0, -5.0], [-78.0, -1.0], [-165.0, 47.85]] {
            let distant = [x, y, x + 0.01, y + 0.01];
            assert_eq!(covered(UTM, 4326, &[distant]), 0);
            assert_eq!(covered(UTM, 4326, &[distant, [15.0, 47.0, 16.0, 48.0]]), 5000);
        }
    }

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
