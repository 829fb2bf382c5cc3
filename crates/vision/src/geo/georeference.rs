//! A picture's place on a map, from its tags or from the files beside it.

use image::metadata::Orientation;
use proj_core::ellipsoid::WGS84;

use super::affine::Affine;
use super::crs::Crs;
use super::geo_keys::GeoTags;
use super::sidecar_files::Sidecars;
use super::sidecars::{read_gdal_metadata, read_world_file, write_gdal_metadata, write_world_file};
use crate::error::{Code, Result};
use crate::warning::Warning;
use crate::{PixelAspect, Size, signed_area};

#[derive(Clone)]
pub struct Georeference {
    transform: Affine,
    pub crs: Crs,
}

impl Georeference {
    /// As in GDAL, an `.aux.xml` wins over the tags, and the tags over a world file.
    pub fn read(tags: &GeoTags, sidecars: &Sidecars) -> Result<Option<Self>> {
        let metadata = sidecars.gdal_metadata.as_deref().map(read_gdal_metadata).transpose()?.unwrap_or_default();
        let needs_warping = || {
            Code::UnsupportedPicture.because(
                "the picture is placed by control points or a sensor model; rectify it first, as with `gdalwarp INPUT output.tif`",
            )
        };
        let transform = match (metadata.transform, tags.transform(), &sidecars.world_file) {
            (Some(transform), ..) => transform,
            _ if metadata.has_control_points => return Err(needs_warping()),
            (_, Some(transform), _) => transform,
            (.., Some(world_file)) => read_world_file(world_file)?,
            _ if tags.needs_warping() => return Err(needs_warping()),
            _ => return Ok(None),
        };
        if !transform.is_proper() {
            return Err(Code::DamagedPicture.because("the picture's georeferencing gives its pixels no size"));
        }
        let corner = transform.apply([0.0, 0.0]);
        let from_text = |text: &str| Crs::from_text(text, corner);
        let crs = (metadata.system.as_deref().map(from_text))
            .or_else(|| tags.crs(corner).transpose())
            .or_else(|| sidecars.projection.as_deref().filter(|text| !text.trim().is_empty()).map(from_text));
        Ok(Some(Self { transform, crs: crs.transpose()?.unwrap_or_else(|| Crs::unknown("not stated")) }))
    }

    /// The georeference of the picture once it is turned upright. `size` is the upright size.
    pub fn of_upright(&self, orientation: Orientation, size: Size) -> Self {
        self.with_pixels(Affine::upright_to_stored(orientation, size))
    }

    /// The georeference of the picture once it is downscaled by `factor`.
    pub fn reduced(&self, factor: u32) -> Self {
        self.with_pixels(Affine::scaling(factor.into(), factor.into()))
    }

    /// The georeference of the same pixel grid, with this column and row as its first pixel.
    pub fn starting_at(&self, [column, row]: [f64; 2]) -> Self {
        self.with_pixels(Affine::shift(column, row))
    }

    pub fn pixel_to_map(&self, pixel: [f64; 2]) -> [f64; 2] {
        self.transform.apply(pixel)
    }

    pub fn map_to_pixel(&self, point: [f64; 2]) -> [f64; 2] {
        self.transform.inverse().apply(point)
    }

    fn with_pixels(&self, to_own_pixels: Affine) -> Self {
        Self { transform: self.transform.after(to_own_pixels), crs: self.crs.clone() }
    }

    /// A ring of pixel coordinates as it goes into GeoJSON: in WGS 84 if that can be had, and else in map coordinates.
    pub fn place(&self, ring: &[[f64; 2]]) -> Result<Vec<[f64; 2]>> {
        if !self.crs.converts_to_wgs84() {
            return Ok(ring.iter().map(|&point| self.transform.apply(point)).collect());
        }
        self.in_degrees(ring).ok_or_else(|| {
            Code::DamagedPicture
                .because(format!("the picture lies outside the earth in its system, {:?}", self.crs.name))
        })
    }

    /// The area on the ground inside a ring of pixel coordinates, in square metres. The sign is that of the ring's
    /// signed area in pixels.
    pub fn ground_area(&self, ring: &[[f64; 2]]) -> Option<f64> {
        let degrees = self.in_degrees(ring)?;
        let [west, _] = *degrees.first()?;
        let flat: Vec<_> =
            degrees.iter().map(|&[longitude, latitude]| to_equal_area([longitude - west, latitude])).collect();
        Some(signed_area(&flat).abs().copysign(signed_area(ring)))
    }

    /// The metres east and north that lead from this point of the picture to the next column, and to the next row.
    pub(crate) fn ground_steps(&self, [x, y]: [f64; 2]) -> Option<[[f64; 2]; 2]> {
        let radians = |pixel| Some(self.crs.to_degrees(self.transform.apply(pixel))?.map(f64::to_radians));
        let [longitude, latitude] = radians([x, y])?;
        let on_ground = |pixel| radians(pixel).map(|[own, north]| on_tangent_plane([own - longitude, north], latitude));
        let step = |from, to| on_ground(from).zip(on_ground(to)).map(|(from, to)| [to[0] - from[0], to[1] - from[1]]);
        Some([step([x - 0.5, y], [x + 0.5, y])?, step([x, y - 0.5], [x, y + 0.5])?])
    }

    /// The shape on the ground of the pixel at the centre of a picture of this size.
    pub fn pixel_aspect(&self, size: Size) -> PixelAspect {
        let [x, y] = [size.width, size.height].map(|side| f64::from(side) / 2.0);
        let step = x.min(y) / 50.0;
        let ends = [[x - step, y], [x + step, y], [x, y - step], [x, y + step]].map(|end| self.transform.apply(end));
        let in_space = |point @ [east, north]: [f64; 2]| match self.crs.to_degrees(point) {
            Some(degrees) => {
                let [longitude, latitude] = degrees.map(f64::to_radians);
                Some([latitude.cos() * longitude.cos(), latitude.cos() * longitude.sin(), latitude.sin()])
            }
            // An unknown system counts in one unit of length, unless its numbers could be degrees.
            None => (east.abs() > 360.0 || north.abs() > 90.0).then_some([east, north, 0.0]),
        };
        let [Some(left), Some(right), Some(top), Some(bottom)] = ends.map(in_space) else { return PixelAspect::SQUARE };
        let distance = |from: [f64; 3], to: [f64; 3]| (to[0] - from[0]).hypot(to[1] - from[1]).hypot(to[2] - from[2]);
        PixelAspect::of_sides(distance(left, right), distance(top, bottom))
    }

    /// A ring on the 180th meridian goes on past it, so that it does not wind round the earth.
    fn in_degrees(&self, ring: &[[f64; 2]]) -> Option<Vec<[f64; 2]>> {
        let degrees = |point: &[f64; 2]| self.crs.to_degrees(self.transform.apply(*point));
        let [first, _] = degrees(ring.first()?)?;
        let near_first =
            |[longitude, latitude]: [f64; 2]| [longitude + ((first - longitude) / 360.0).round() * 360.0, latitude];
        ring.iter().map(|point| degrees(point).map(near_first)).collect()
    }

    pub fn warning(&self) -> Option<Warning> {
        let message = format!(
            "the picture's coordinate system ({:?}) cannot be converted exactly to WGS 84 here, so GeoJSON keeps its own \
             coordinates and names it in `crs`",
            self.crs.name
        );
        (!self.crs.converts_to_wgs84()).then_some(Warning { code: "own_coordinates", message })
    }

    pub fn world_file(&self) -> String {
        write_world_file(self.transform)
    }

    /// The text of an `.aux.xml`, which also names the system.
    pub fn gdal_metadata(&self) -> String {
        write_gdal_metadata(self.transform, &self.crs)
    }
}

/// A longitude and latitude in radians as metres east and north, on the plane that touches WGS 84 at longitude 0 and
/// `touching_latitude`. Only differences between such points have a meaning.
fn on_tangent_plane([longitude, latitude]: [f64; 2], touching_latitude: f64) -> [f64; 2] {
    let radius = WGS84.semi_major_axis() / (1.0 - WGS84.e2() * latitude.sin().powi(2)).sqrt();
    let (from_axis, above_equator) = (radius * latitude.cos(), radius * (1.0 - WGS84.e2()) * latitude.sin());
    let north = above_equator * touching_latitude.cos() - from_axis * longitude.cos() * touching_latitude.sin();
    [from_axis * longitude.sin(), north]
}

/// A longitude and latitude in metres, on the cylindrical map of WGS 84 on which all areas are true.
fn to_equal_area([longitude, latitude]: [f64; 2]) -> [f64; 2] {
    let (radius, eccentricity) = (WGS84.semi_major_axis(), WGS84.e());
    let sine = latitude.to_radians().sin();
    let height = sine / (1.0 - (eccentricity * sine).powi(2)) + (eccentricity * sine).atanh() / eccentricity;
    [radius * longitude.to_radians(), radius * (1.0 - WGS84.e2()) * height / 2.0]
}
