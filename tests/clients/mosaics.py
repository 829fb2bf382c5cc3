"""Mosaics, VRTs and areas, against the whole raster that GDAL has cut up for them. SEGGATE names the binary."""

import json
import os
import resource
import subprocess
import tempfile
import unittest
import warnings
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import rasterio
import shapely
from PIL import Image
from rasterio.crs import CRS
from rasterio.enums import ColorInterp
from rasterio.transform import Affine
from rasterio.warp import transform
from shapely.geometry import mapping, shape

UTM = "EPSG:32633"
PLACE = Affine.translation(500_000, 5_300_000) * Affine.scale(0.05, -0.05)
SCENE = np.maximum(np.asarray(Image.open(Path(__file__).parents[2] / "inputs/test.png").convert("RGB")), 1)
# The middle of each side runs through objects.
SURVEY = np.tile(SCENE.transpose(2, 0, 1), (1, 2, 2))[:, 100:900, 200:1300]
# With this, a whole file is read by windows too.
AS_RASTER = "--max-tiles=1"
# This is far fewer than a mosaic of 400 has.
MAX_OPEN_FILES = 128


def write(path, pixels, left=0, top=0, **profile):
    path.parent.mkdir(exist_ok=True)
    count, height, width = pixels.shape
    profile = {"crs": UTM, "transform": PLACE * Affine.translation(left, top)} | profile
    with rasterio.open(path, "w", count=count, height=height, width=width, dtype=pixels.dtype, **profile) as raster:
        raster.write(pixels)


def pieces(pixels, across, overlap=0, collar=0):
    """Each piece's name, pixels, left and top. Its collar is black, and lies where its neighbours have data."""
    rows, columns = (pairwise(np.linspace(0, side, across + 1, dtype=int)) for side in pixels.shape[1:])
    for (top, bottom), (left, right) in product(rows, columns):
        shown = np.zeros_like(pixels)
        inside = np.s_[:, top : bottom + overlap, left : right + overlap]
        shown[inside] = pixels[inside]
        x, y = max(left - collar, 0), max(top - collar, 0)
        yield f"{top:04}-{left:04}", shown[:, y : bottom + overlap + collar, x : right + overlap + collar], x, y


def on_map(geometry, crs):
    return shapely.transform(geometry, lambda points: np.transpose(transform(UTM, crs, *(PLACE * tuple(points.T)))))


def in_pixels(feature):
    def to_pixels(points):
        return np.transpose(~PLACE * tuple(map(np.array, transform("EPSG:4326", UTM, *points.T))))

    return shapely.transform(shape(feature["geometry"]), to_pixels)


def limit_open_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (MAX_OPEN_FILES, MAX_OPEN_FILES))


class Mosaics(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def predict(self, *flags, status=0):
        """The first line, or nothing. The log is kept in `self.log`."""
        command = [os.environ["SEGGATE"], "predict", "--format=geojson", *flags]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, preexec_fn=limit_open_files)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        self.log = done.stderr
        return next(map(json.loads, done.stdout.splitlines()), {})

    def features(self, *flags):
        return json.loads((self.folder / self.predict(*flags)["output"]).read_text())["features"]

    def refusal(self, *flags):
        return self.predict(*flags, status=1).get("error", self.log)

    def whole(self, pixels=SURVEY, **profile):
        write(self.folder / "whole.tif", pixels, **profile)
        features = self.features("whole.tif", AS_RASTER)
        self.assertGreaterEqual(len(features), 4)
        return features

    def cut(self, folder, parts, suffix="tif", **profile):
        for name, pixels, left, top in parts:
            write(self.folder / f"{folder}/{name}.{suffix}", pixels, left, top, **profile)

    def build_vrt(self, folder, *flags):
        files = sorted(str(path.relative_to(self.folder)) for path in (self.folder / folder).glob("*.tif"))
        subprocess.run(
            ["gdalbuildvrt", "-q", "-overwrite", *flags, f"{folder}.vrt", *files], cwd=self.folder, check=True
        )
        return f"{folder}.vrt"

    def check_same(self, found, expected):
        """The corner of a mosaic is the sum of other numbers, so its last digits may differ."""
        for name in "class_name", "confidence":
            self.assertEqual(*([feature["properties"][name] for feature in some] for some in (found, expected)))
        for one, other in zip(found, expected, strict=True):
            self.assertLess(shapely.hausdorff_distance(in_pixels(one), in_pixels(other)), 0.01)

    def test_a_raster_in_4_or_400_files_gives_the_features_that_it_gives_whole(self):
        expected = self.whole()
        self.assertTrue(
            any(in_pixels(feature).crosses(shapely.LineString([(550, 0), (550, 800)])) for feature in expected)
        )
        for across, overlap in product([2, 20], [0, 30]):
            folder = f"in-{across}-{overlap}"
            self.cut(folder, pieces(SURVEY, across, overlap))
            self.check_same(self.features(folder, "--mosaic"), expected)
            self.assertTrue((self.folder / f"outputs/{folder}.geojson").exists())
        self.check_same(self.features(self.build_vrt(folder), "--outputs=of-vrt"), expected)
        self.assertTrue((self.folder / f"of-vrt/{folder}.geojson").exists())

    def test_a_collar_never_covers_data_however_it_is_marked(self):
        expected, parts = self.whole(), list(pieces(SURVEY, 2, collar=90))
        with_alpha = [(name, np.concatenate([rgb, (rgb[:1] > 0) * np.uint8(255)]), *at) for name, rgb, *at in parts]
        self.cut("no-data", parts, nodata=0)
        self.cut("alpha", with_alpha)
        self.cut("png", with_alpha, "png", worldfile="yes")
        for metadata in (self.folder / "png").glob("*.aux.xml"):
            metadata.unlink()
            (metadata.parent / f"{metadata.name.split('.')[0]}.prj").write_text(
                CRS.from_string(UTM).to_wkt(version="WKT1_ESRI")
            )
        self.cut("png", parts[:1], "tif", nodata=0)
        self.cut("unmarked", parts)
        for folder in "no-data", "alpha", "png":
            self.check_same(self.features(folder, "--mosaic"), expected)
        self.check_same(self.features(self.build_vrt("alpha")), expected)
        self.check_same(self.features(self.build_vrt("unmarked", "-srcnodata", "0", "-addalpha")), expected)

    def test_a_gap_has_no_data(self):
        with_gap = SURVEY.copy()
        with_gap[:, :400, :550] = 0
        self.cut("tiles", list(pieces(SURVEY, 2))[1:])
        self.check_same(self.features("tiles", "--mosaic"), self.whole(with_gap, nodata=0))

    def test_jpegs_are_read_as_gdal_reads_them(self):
        self.cut("tiles", pieces(SURVEY, 2), "jpg", worldfile="yes", quality=95)
        found, expected = (
            shapely.union_all([in_pixels(feature) for feature in some if feature["properties"]["confidence"] > 0.8])
            for some in (self.features("tiles", "--mosaic"), self.whole())
        )
        self.assertGreater(found.intersection(expected).area, 0.8 * found.union(expected).area)

    def test_files_of_16_bits_share_one_range(self):
        words = SURVEY.astype(np.uint16) * 16
        words[:, :, 550:] //= 4
        write(self.folder / "whole.tif", words)
        self.cut("tiles", list(pieces(words, 2))[:3])
        self.cut("tiles", list(pieces(words, 2))[3:], "png")
        lines = self.predict("whole.tif", AS_RASTER, "--conf=1"), self.predict("tiles", "--mosaic", "--conf=1")
        whole, joined = (np.asarray(Image.open(self.folder / line["overlay"]), int) for line in lines)
        self.assertLess(np.abs(whole - joined).max(), 8)

    def test_a_range_is_shared_wherever_the_data_lies_among_the_files_and_within_them(self):
        in_few_files, in_few_rows = np.zeros((2, 1, 120, 120), np.uint16)
        in_few_files[:, :, 10:20] = np.arange(100, 1300, 100).repeat(10)[:, None]
        in_few_rows[:, [3, 9, 113, 119]] = np.array([100, 200, 1200, 1300])[:, None]
        for folder, words in ("files", in_few_files), ("rows", in_few_rows):
            write(self.folder / "whole.tif", words, nodata=0, blockysize=1)
            self.cut(folder, pieces(words, 12), nodata=0, blockysize=1)
            lines = self.predict("whole.tif", "--mosaic", "--conf=1"), self.predict(folder, "--mosaic", "--conf=1")
            whole, joined = (np.asarray(Image.open(self.folder / line["overlay"]), int) for line in lines)
            self.assertLess(np.abs(whole - joined).max(), 8, folder)

    def test_a_cropped_vrt_shows_what_gdal_shows(self):
        self.cut("tiles", pieces(SURVEY, 3))
        (left, top), (right, bottom) = PLACE * (133, 71), PLACE * (1001, 777)
        vrt = self.build_vrt("tiles", "-te", *map(str, (left, bottom, right, top)))
        self.check_same(self.features(vrt), self.whole(SURVEY[:, 71:777, 133:1001], left=133, top=71))

    def test_a_file_that_does_not_fit_is_refused_by_name(self):
        small = SURVEY[:, :50, :50]
        write(self.folder / "tiles/a.tif", small)
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        for cause, pixels, profile in [
            ("coordinate system", small, {"crs": "EPSG:32634"}),
            ("measure 0.1 by 0.1", small, {"transform": PLACE * Affine.scale(2)}),
            ("turned", small, {"transform": PLACE * Affine.rotation(10)}),
            ("16 bits", small.astype(np.uint16), {}),
            ("no georeferencing", small, {"crs": None, "transform": None}),
        ]:
            write(self.folder / "tiles/odd.tif", pixels, **profile)
            self.assertRegex(self.refusal("tiles", "--mosaic"), f"odd.tif.*{cause}")
        self.assertIn("--format geojson", self.refusal("tiles", "--mosaic", "--zone=0,0,9,0,9,9"))

    def test_a_vrt_that_warps_or_computes_is_refused(self):
        self.cut("tiles", pieces(SURVEY[:1, :100, :100], 2))
        self.cut("colours", pieces(SURVEY[:, :100, :100], 1))
        self.assertIn("resamples", self.refusal(self.build_vrt("tiles", "-tr", "0.1", "0.1")))
        self.assertIn("only a plain mosaic", self.refusal(self.build_vrt("tiles", "-separate")))
        self.assertIn("reorders", self.refusal(self.build_vrt("colours", "-b", "3", "-b", "2", "-b", "1")))
        for cause, command in [
            ("warps", ["gdalwarp", "-t_srs", "EPSG:3857"]),
            ("computes", ["gdal_translate", "-scale", "0", "100"]),
        ]:
            subprocess.run([*command, "-q", "colours/0000-0000.tif", f"{cause}.vrt"], cwd=self.folder, check=True)
            self.assertIn(f"the VRT {cause}", self.refusal(f"{cause}.vrt"))
        vrt = self.build_vrt("tiles")
        (self.folder / "tiles/0050-0050.tif").unlink()
        self.assertRegex(self.refusal(vrt), "0050-0050.tif.*no such file")

    def test_a_vrt_is_refused_if_it_would_show_other_pixels_than_its_files_do(self):
        def translated(source, *flags):
            subprocess.run(["gdal_translate", "-q", *flags, source, "copy.vrt"], cwd=self.folder, check=True)
            return "copy.vrt"

        small = SURVEY[:, :50, :50]
        for suffix in "tif", "png", "jpg":
            write(self.folder / f"rgb/a.{suffix}", small)
            write(self.folder / f"grey/a.{suffix}", small[:1])
            self.predict(translated(f"grey/a.{suffix}"))
            self.assertIn("leaves out", self.refusal(translated(f"rgb/a.{suffix}", "-b", "1")))
            self.assertIn("relabels", self.refusal(translated(f"rgb/a.{suffix}", "-colorinterp", "blue,green,red")))
        self.assertIn("different no-data", self.refusal(self.build_vrt("rgb", "-srcnodata", "255 0 255")))
        subprocess.run(["gdalbuildvrt", "-q", "outer.vrt", self.build_vrt("rgb")], cwd=self.folder, check=True)
        self.assertIn("may not name another", self.refusal("outer.vrt"))

        write(self.folder / "five/a.tif", np.concatenate([small, small[:2]]), photometric="minisblack")
        self.predict(self.build_vrt("five", "-b", "1", "-b", "2", "-b", "3"))
        for folder, attribute, names in [
            ("labelled", "colorinterp", [ColorInterp.blue, ColorInterp.green, ColorInterp.red]),
            ("described", "descriptions", ["blue", "green", "red"]),
        ]:
            write(self.folder / f"{folder}/a.tif", small)
            with rasterio.open(self.folder / f"{folder}/a.tif", "r+") as raster:
                setattr(raster, attribute, names)
            self.predict(self.build_vrt(folder))

    def test_a_warning_about_a_window_names_the_raster(self):
        self.cut("tiles", pieces(SURVEY, 1))
        self.predict("tiles", "--mosaic", "--max-det=1")
        self.assertIn('"tiles": ', self.log)

    def write_area(self, geometries, crs="EPSG:4326", name=None):
        members = {"crs": {"type": "name", "properties": {"name": name}}} if name else {}
        features = [{"type": "Feature", "properties": {}, "geometry": mapping(on_map(one, crs))} for one in geometries]
        text = json.dumps({"type": "FeatureCollection", **members, "features": features})
        (self.folder / "field.geojson").write_text(text, encoding="utf-8-sig")
        return "--area=field.geojson"

    def test_an_area_gives_the_parts_of_the_objects_that_lie_in_it(self):
        everything = [in_pixels(feature) for feature in self.whole()]
        hole = max(everything, key=shapely.area).centroid.buffer(25)
        parts = [
            shapely.Polygon([(-50, -50), (1000, 30), (700, 700), (20, 760)]) - hole,
            shapely.box(600, 500, 1200, 900),
        ]
        area = shapely.union_all(parts)
        expected = shapely.union_all([shapely.make_valid(one) for one in everything]) & area
        self.cut("tiles", pieces(SURVEY, 3))
        for paths, crs, name in [
            (["whole.tif"], "EPSG:4326", None),
            (["tiles", "--mosaic"], UTM, "urn:ogc:def:crs:EPSG::32633"),
            ([self.build_vrt("tiles")], "EPSG:3857", "EPSG:3857"),
            (["whole.tif"], "EPSG:4326", "urn:ogc:def:crs:OGC:1.3:CRS84"),
        ]:
            flag = self.write_area(parts, crs, name)
            found = shapely.union_all([in_pixels(feature) for feature in self.features(*paths, flag)])
            self.assertTrue(area.buffer(0.75).contains(found), name)
            self.assertLess(found.symmetric_difference(expected).area, 0.02 * expected.area, name)

    def test_an_area_opens_no_file_and_shows_no_tile_outside_it(self):
        self.cut("tiles", pieces(np.tile(SURVEY, (1, 3, 3)), 3))
        vrt = self.build_vrt("tiles")
        (self.folder / "tiles/1600-2200.tif").write_text("never read")
        # One window is a tile, and the other is the reduced level.
        self.assertEqual(self.predict(vrt, self.write_area([shapely.box(10, 10, 100, 100)]))["tiles"], 2)
        missed = self.predict(vrt, self.write_area([shapely.box(-900, 10, -800, 100)]))
        self.assertEqual(
            [missed.get("tiles", 0), missed["features"], missed["warnings"][0]["code"]], [0, 0, "outside_area"]
        )
        self.assertIn("misses", self.log)

    def test_an_area_that_cannot_be_placed_is_refused_with_the_cause(self):
        box = shapely.box(0, 0, 50, 50)
        write(self.folder / "a.tif", SURVEY[:, :50, :50])
        write(self.folder / "britain.tif", SURVEY[:, :50, :50], crs="EPSG:27700")
        Image.fromarray(SCENE).save(self.folder / "plain.png")
        self.assertIn("no longitude and latitude", self.refusal("a.tif", self.write_area([box], UTM)))
        self.assertIn("LineString", self.refusal("a.tif", self.write_area([box.boundary])))
        self.assertIn("no polygon", self.refusal("a.tif", self.write_area([])))
        self.assertIn("in the map's system", self.refusal("britain.tif", self.write_area([box])))
        self.assertIn("no georeferencing", self.refusal("plain.png", self.write_area([box])))

    def test_skip_existing_notices_a_changed_file_and_another_area(self):
        self.cut("tiles", pieces(SURVEY[:, :100, :100], 2))

        def is_skipped(*flags):
            return "skipped" in self.predict("tiles", "--mosaic", "--skip-existing", *flags)

        self.assertEqual([is_skipped(), is_skipped()], [False, True])
        self.cut("tiles", list(pieces(SURVEY[:, 100:200, :100], 2))[3:])
        self.assertFalse(is_skipped())
        for side in 20, 30:
            flag = self.write_area([shapely.box(0, 0, side, side)])
            self.assertEqual([is_skipped(flag), is_skipped(flag)], [False, True])

    def test_files_that_touch_or_overlap_get_one_warning_without_the_flag(self):
        for folder, step, count in ("touching", 50, 1), ("overlapping", 30, 1), ("apart", 55, 0):
            self.cut(folder, [(index, SURVEY[:, :50, :50], index * step, 0) for index in range(3)])
            self.predict(folder)
            self.assertEqual(self.log.count("--mosaic"), count, folder)


unittest.main()
