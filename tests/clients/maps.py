"""GeoJSON from GDAL's rasters, against where PROJ says that each pixel lies. SEGGATE names the binary."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
import shapely
from PIL import Image
from rasterio.crs import CRS
from rasterio.transform import Affine
from rasterio.warp import transform
from shapely.geometry import shape

SCENE = np.maximum(np.asarray(Image.open(Path(__file__).parents[2] / "inputs/test.png").convert("RGB")), 1).transpose(
    2, 0, 1
)
SHAPES = ["circle", "circle", "ring", "star", "star", "triangle"]
OWN_ALBERS = "+proj=aea +lat_1=29.5 +lat_2=45.5 +lat_0=23 +lon_0=-96 +x_0=1000 +datum=NAD83 +units=us-ft"
# Each has a system, a longitude and latitude, a pixel's side, and a turn in degrees.
PLACES = {
    "utm-north": ("EPSG:32633", 15.2, 48.1, 0.05, 0),
    "utm-south": ("EPSG:32756", 151.2, -33.9, 0.02, 0),
    "degrees": ("EPSG:4326", 10.7, 59.9, 1e-6, 0),
    "whole-countries": ("EPSG:3857", 5, 70, 2000, 0),
    "mercator": ("EPSG:3857", 24.9, 60.2, 0.3, 0),
    "feet": ("EPSG:2263", -73.97, 40.78, 0.5, 0),
    "rotated": ("EPSG:25832", 9.1, 52.3, 0.1, 31),
    "france": ("EPSG:2154", 2.3, 48.8, 0.2, 0),
    "europe": ("EPSG:3035", -8.6, 41.1, 0.2, 0),
    "pole": ("EPSG:3031", 166.7, -77.8, 0.5, 0),
    "date-line": ("EPSG:32760", 179.9997, -16.8, 0.1, 0),
    "own": (OWN_ALBERS, -100, 40, 1, 0),
    "britain": ("EPSG:27700", -0.1, 51.5, 0.25, 0),
    "nad27": ("EPSG:26715", -93, 45, 0.25, 0),
}
UNCONVERTED = {"britain": "27700", "nad27": "26715"}


def placing(name):
    crs, longitude, latitude, side, turn = PLACES[name]
    (x,), (y,) = transform("EPSG:4326", crs, [longitude], [latitude])
    # The pixels are square on the ground, so that the model sees each map as it sees the plain picture.
    width = side / np.cos(np.radians(latitude)) if crs == "EPSG:4326" else side
    return {"crs": crs, "transform": Affine.translation(x, y) * Affine.rotation(turn) * Affine.scale(width, -side)}


def write(path, pixels, mask=None, tags=None, **profile):
    count, height, width = pixels.shape
    with rasterio.open(path, "w", count=count, height=height, width=width, dtype=pixels.dtype, **profile) as raster:
        raster.update_tags(**tags or {})
        raster.write(pixels)
        if mask is not None:
            raster.write_mask(mask)


class Maps(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def predict(self, *flags, status=0):
        done = subprocess.run(
            [os.environ["SEGGATE"], "predict", *flags], cwd=self.folder, capture_output=True, text=True
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return {Path(line["request_info"]["file_id"]).stem: line for line in map(json.loads, done.stdout.splitlines())}

    def features(self, name):
        path = self.folder / f"outputs/{name}.geojson"
        features = json.loads(path.read_text())["features"]
        self.assertIn(f"Feature Count: {len(features)}", self.ogrinfo(name))
        for feature in features:
            geometry = shape(feature["geometry"])
            self.assertTrue(geometry.is_valid, shapely.is_valid_reason(geometry))
            for part in shapely.get_parts(geometry):
                self.assertTrue(part.exterior.is_ccw and not any(hole.is_ccw for hole in part.interiors))
        return features

    def ogrinfo(self, name):
        return subprocess.check_output(["ogrinfo", "-so", "-al", f"outputs/{name}.geojson"], cwd=self.folder, text=True)

    def in_pixels(self, feature, place, crs="EPSG:4326"):
        def to_pixels(points):
            return np.transpose(~place["transform"] * tuple(map(np.array, transform(crs, place["crs"], *points.T))))

        return shapely.transform(shape(feature["geometry"]), to_pixels)

    def check_place(self, name, place, plain):
        features = self.features(name)
        self.assertEqual(len(features), len(plain), name)
        for feature, truth in zip(features, map(shape, (one["geometry"] for one in plain)), strict=True):
            found = self.in_pixels(feature, place, place["crs"] if name in UNCONVERTED else "EPSG:4326")
            self.assertLess(shapely.hausdorff_distance(found, truth), 0.1, name)
            (longitude,), (latitude,) = transform(
                place["crs"], "EPSG:4326", *zip(place["transform"] * truth.centroid.coords[0])
            )
            local = f"+proj=laea +lon_0={longitude} +lat_0={latitude} +datum=WGS84"
            on_ground = shapely.transform(
                truth,
                lambda points, to=local: np.transpose(
                    transform(place["crs"], to, *(place["transform"] * tuple(points.T)))
                ),
            )
            self.assertAlmostEqual(feature["properties"]["area_m2"] / on_ground.area, 1, delta=0.001, msg=name)

    def test_features_lie_where_proj_says_and_have_their_true_area(self):
        Image.fromarray(SCENE.transpose(1, 2, 0)).save(self.folder / "plain.png")
        for name in PLACES:
            write(self.folder / f"{name}.tif", SCENE, **placing(name))
        write(self.folder / "point.tif", SCENE, tags={"AREA_OR_POINT": "Point"}, **placing("utm-north"))
        write(self.folder / "aux.png", SCENE, **placing("rotated"))
        for name in "feet", "mercator", "degrees":
            write(self.folder / f"world-{name}.png", SCENE, worldfile="yes", **placing(name))
            (self.folder / f"world-{name}.png.aux.xml").unlink()
            (self.folder / f"world-{name}.prj").write_text(
                CRS.from_user_input(PLACES[name][0]).to_wkt(version="WKT1_ESRI")
            )
        lines = self.predict(".", "--format=geojson", "--tile=off")

        plain = self.features("plain")
        self.assertEqual(sorted(feature["properties"]["class_name"] for feature in plain), SHAPES)
        self.assertNotIn("area_m2", plain[0]["properties"])
        others = {
            "point": "utm-north",
            "aux": "rotated",
            **{f"world-{name}": name for name in ("feet", "mercator", "degrees")},
        }
        for name, place in ({name: name for name in PLACES} | others).items():
            self.check_place(name, placing(place), plain)
            self.assertIn(f'ID["EPSG",{UNCONVERTED.get(name, 4326)}]]', self.ogrinfo(name))
            self.assertEqual(
                [warning["code"] for warning in lines[name].get("warnings", [])],
                ["own_coordinates"] * (name in UNCONVERTED),
            )
        for tolerance in "1", "30":
            self.predict("plain.png", "rotated.tif", "--format=geojson", "--conf=0.01", f"--simplify={tolerance}")
            self.assertTrue(self.features("plain") and self.features("rotated"))

    def test_a_mask_keeps_its_place(self):
        write(self.folder / "a.tif", SCENE, **placing("rotated"))
        self.predict("a.tif", "--render=mask")
        for sidecar in "a-seg.png.aux.xml", "a-seg.pgw":
            with rasterio.open(self.folder / "outputs/a-seg.png") as mask:
                self.assertTrue(mask.transform.almost_equals(placing("rotated")["transform"], 1e-6))
                self.assertEqual(mask.crs, "EPSG:25832" if sidecar.endswith("xml") else None)
            (self.folder / "outputs" / sidecar).unlink()

    def test_each_way_to_store_a_raster_and_to_mark_its_edge_gives_the_same_objects(self):
        # The edge of the data cuts the scene. Where a band or a mask marks it, the pixels beyond are still there.
        canvas = np.zeros((3, 1500, 2100), np.uint8)
        canvas[:, 700:1340, 900:1860] = SCENE
        has_data = canvas[0] > 0
        has_data[:, 1700:] = False
        cut, place = canvas * has_data, placing("utm-north")
        tiled = {"tiled": True, "compress": "deflate", **place}
        write(self.folder / "sparse.tif", cut, nodata=0, sparse_ok=True, bigtiff="yes", **tiled)
        write(self.folder / "strips.tif", cut, nodata=0, compress="lzw", interleave="band", **place)
        write(self.folder / "alpha.tif", np.concatenate([canvas, has_data[None] * np.uint8(255)]), **tiled)
        write(self.folder / "mask.tif", canvas, mask=has_data, **tiled)
        with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
            write(self.folder / "external.tif", canvas, mask=has_data, **tiled)
        write(self.folder / "words.tif", cut.astype(np.uint16) * 16, nodata=0, **tiled)
        write(
            self.folder / "floats.tif",
            np.where(has_data, canvas / 255, np.nan).astype(np.float32),
            nodata=np.nan,
            **tiled,
        )
        rasterio.shutil.copy(
            self.folder / "mask.tif", self.folder / "cog.tif", driver="COG", compress="jpeg", quality=95, blocksize=256
        )

        for flags in ["--max-megapixels=1"], []:
            lines = self.predict(".", "--format=geojson", *flags)
            self.assertEqual(len(lines), 8)
            found = {
                name: [
                    self.in_pixels(feature, place)
                    for feature in self.features(name)
                    if feature["properties"]["confidence"] > 0.8
                ]
                for name in lines
            }
            self.assertGreaterEqual(len(found["sparse"]), 4)
            for name in lines:
                covered = shapely.union_all(found[name])
                self.assertTrue(shapely.box(899.9, 699.9, 1700.1, 1340.1).contains(covered), name)
                self.assertGreater(
                    covered.intersection(shapely.union_all(found["sparse"])).area, 0.8 * covered.area, name
                )
                if flags:
                    self.assertEqual(lines[name]["tiles"], lines["sparse"]["tiles"], name)
                    with rasterio.open(self.folder / lines[name]["overlay"]) as overlay:
                        self.assertTrue(
                            overlay.crs == place["crs"]
                            and np.allclose(
                                overlay.bounds, rasterio.open(self.folder / "mask.tif").bounds, atol=0.4, rtol=0
                            )
                        )

    def test_one_strip_of_gigabytes_is_refused_with_the_way_to_convert_it(self):
        profile = {
            "width": 30_000,
            "height": 30_000,
            "count": 3,
            "dtype": "uint8",
            "blockysize": 30_000,
            "compress": "zstd",
        }
        rasterio.open(self.folder / "strip.tif", "w", sparse_ok=True, **profile, **placing("utm-north")).close()
        self.assertIn("gdal_translate -of COG", self.predict("strip.tif", status=1)["strip"]["error"])


unittest.main()
