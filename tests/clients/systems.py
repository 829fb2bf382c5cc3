"""Checks that each coordinate system's GeoJSON, as GDAL reads it, lies within 2 m of GDAL's place for the picture.

Usage: systems.py [COUNT]    COUNT is the size of a seeded sample of the EPSG systems. SEGGATE names the binary.
"""

import itertools
import json
import math
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import rasterio
from PIL import Image
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from rasterio.errors import CRSError
from rasterio.transform import Affine
from rasterio.warp import transform

PROJ_DATA = Path(rasterio.__file__).parent / "proj_data"
# rasterio does not tell GDAL's GeoTIFF library where its registry is.
os.environ["PROJ_DATA"] = str(PROJ_DATA)
SIDE = 32
CORNERS = [(0, 0), (SIDE, 0), (SIDE, SIDE), (0, SIDE)]
WGS84 = CRS.from_epsg(4326)
NUMBERS = itertools.count()
FORMS = ["tags", "WKT1_ESRI", "WKT1_GDAL"]
# Each of these must be converted in every form. Most were once misplaced, or left in their own coordinates.
CONVERTED = [4326, 3857, 32633, 2263, 3031, 2154, 9377, 9794, 2180, 5179, 3826, 3414, 3794, 3059, 3346, 3301]
ALWAYS_TRIED = [*CONVERTED, 6990, 6991, 27700, 2056, 2053, 27572, 4807, 5514, 4266, 9311, 26632, 26692]
TMERC = "+proj=tmerc +lat_0=40 +lon_0=14 +k=0.9999 +x_0=1000 +y_0=2000"
# Systems with no EPSG code. All are tried at 15 E, 50 N.
USER_DEFINED = [
    "+proj=utm +zone=33 +ellps=WGS84",
    "+proj=utm +zone=33 +ellps=GRS80 +towgs84=0,0,0",
    "+proj=utm +zone=33 +ellps=intl +towgs84=-87,-98,-121",
    "+proj=longlat +ellps=bessel +towgs84=598.1,73.7,418.2,0.202,0.045,-2.455,6.7",
    f"{TMERC} +ellps=GRS80",
    f"{TMERC} +ellps=bessel +pm=paris",
    f"{TMERC} +datum=WGS84 +units=km",
    f"{TMERC} +datum=WGS84 +units=us-ft",
    "+proj=tmerc +lon_0=14 +datum=WGS84 +axis=wsu",
    "+proj=sinu +R=6371007.181",
    "+proj=merc +a=6378137 +b=6378137 +nadgrids=@null +wktext",
    *(
        f"+proj={projection} +x_0=1000 +y_0=2000 +datum=WGS84"
        for projection in [
            "lcc +lat_1=49 +lat_0=49 +lon_0=14 +k_0=0.999",
            "lcc +lat_1=45 +lat_2=55 +lat_0=40 +lon_0=14",
            "aea +lat_1=45 +lat_2=55 +lat_0=40 +lon_0=14",
            "eqdc +lat_1=45 +lat_2=55 +lat_0=40 +lon_0=14",
            "merc +lon_0=14 +k=0.99",
            "merc +lon_0=14 +lat_ts=45",
            "stere +lat_0=90 +lat_ts=70 +lon_0=14",
            "stere +lat_0=90 +k=0.99 +lon_0=14",
            "omerc +lat_0=49 +lonc=14 +alpha=30 +gamma=20 +k=0.999",
            "omerc +lat_0=49 +lonc=14 +alpha=30 +gamma=30 +k=0.999 +no_uoff",
            "eqc +lat_ts=30 +lon_0=14",
            "cea +lat_ts=30 +lon_0=14",
            *(f"{name} +lat_0=45 +lon_0=10" for name in ["stere", "sterea", "ortho", "aeqd", "laea"]),
            *(f"{name} +lat_0=45 +lon_0=14" for name in ["cass", "poly"]),
            *(f"{name} +lon_0=10" for name in ["sinu", "mill", "robin", "moll", "vandg"]),
        ]
    ),
]


@dataclass
class Case:
    label: str
    path: Path
    crs: CRS  # What GDAL reads from the files.
    corners: list  # In map coordinates.
    text: str = ""  # The system as the files state it.
    must_convert: bool = False
    is_user_defined: bool = False


def epsg_systems():
    """Each current projected and geographic system's code, with the middle of the area that it is for."""
    registry = sqlite3.connect(PROJ_DATA / "proj.db")
    rows = registry.execute(
        """SELECT crs.code, west_lon, east_lon, (south_lat + north_lat) / 2 FROM crs_view AS crs
        JOIN usage ON (object_table_name, object_auth_name, object_code) = (crs.table_name, crs.auth_name, crs.code)
        JOIN extent ON (extent.auth_name, extent.code) = (extent_auth_name, extent_code)
        WHERE crs.auth_name = 'EPSG' AND NOT crs.deprecated AND type IN ('projected', 'geographic 2D')"""
    )
    return {int(code): ((west + (east - west) % 360 / 2 + 180) % 360 - 180, north) for code, west, east, north in rows}


def write_case(folder, label, crs, form, to_map, text=None):
    """Gives None if GDAL cannot write the system in this form."""
    path = folder / f"map-{next(NUMBERS)}"
    corners = [to_map * corner for corner in CORNERS]
    if form == "tags":
        path = path.with_suffix(".tif")
        profile = {"width": SIDE, "height": SIDE, "count": 1, "dtype": "uint8", "crs": crs, "transform": to_map}
        with rasterio.open(path, "w", **profile) as raster:
            raster.write(np.full((1, SIDE, SIDE), 99, np.uint8))
        with rasterio.open(path) as raster:
            # rasterio passes a system on as WKT 1, which loses a part of a few, so a code that GDAL has read counts.
            has_code = raster.crs.to_wkt().endswith(f'AUTHORITY["EPSG","{label.removeprefix("EPSG:")}"]]')
            return Case(f"{label} as tags", path, crs if has_code else raster.crs, corners)
    try:
        text = text or crs.to_wkt(version=form)
    except CRSError:
        return None
    Image.new("L", (SIDE, SIDE), 99).save(path.with_suffix(".png"))
    x, y = to_map * (0.5, 0.5)
    path.with_suffix(".pgw").write_text(f"{to_map.a}\n0\n0\n{to_map.e}\n{x}\n{y}\n")
    path.with_suffix(".prj").write_text(text)
    return Case(f"{label} as {form}", path.with_suffix(".png"), CRS.from_wkt(text), corners, text)


def placed_at(crs, longitude, latitude):
    """A transform with pixels of about a metre."""
    (x,), (y,) = transform(WGS84, crs, [longitude], [latitude])
    side = 1e-5 if crs.is_geographic else 1 / crs.linear_units_factor[1]
    return Affine(side, 0, x, 0, -side, y)


def epsg_cases(folder, count, tally):
    systems = epsg_systems()
    codes = sorted({*random.Random(38).sample(sorted(systems), count), *ALWAYS_TRIED} if count else systems)
    for code in codes:
        crs = CRS.from_epsg(code)
        try:
            to_map = placed_at(crs, *systems[code])
        except CPLE_BaseError:
            tally["systems that GDAL cannot place"] += 1
            continue
        for case in filter(None, (write_case(folder, f"EPSG:{code}", crs, form, to_map) for form in FORMS)):
            case.must_convert = code in CONVERTED
            yield case


def user_defined_cases(folder):
    britain = CRS.from_epsg(27700).to_wkt().replace("400000", "300000").replace(',AUTHORITY["EPSG","27700"]', "")
    for text, place in [*((text, (15, 50)) for text in USER_DEFINED), (britain, (-1, 52))]:
        crs = CRS.from_user_input(text)
        yield from filter(None, (write_case(folder, text, crs, form, placed_at(crs, *place)) for form in FORMS))

    esri = CRS.from_epsg(3395).to_wkt(version="WKT1_ESRI").replace("WGS_1984_World_Mercator", "WGS_84_Pseudo_Mercator")
    conic = "+lat_1=45 +lat_2=55 +lat_0=40 +lon_0=14 +datum=WGS84"
    albers, lambert = (CRS.from_proj4(f"+proj={name} {conic}").to_wkt(version="WKT1_ESRI") for name in ("aea", "lcc"))
    for label, text in {
        "web Mercator by its name": esri,
        "web Mercator with no code": CRS.from_epsg(3857).to_wkt().replace(',AUTHORITY["EPSG","3857"]', ""),
        "Central_Parallel": albers.replace("Latitude_Of_Origin", "Central_Parallel"),
        "two parallels and a scale": lambert.replace(
            ',UNIT["Meter"', ',PARAMETER["Scale_Factor",1.00005],UNIT["Meter"'
        ),
        "a code that was left in": CRS.from_epsg(32633).to_wkt().replace("500000", "400000"),
        "WKT 2": CRS.from_epsg(32633).to_wkt(version="WKT2_2019"),
    }.items():
        yield write_case(folder, label, None, "a .prj", placed_at(CRS.from_wkt(text), 15, 50), text)

    for label, keys, place in [
        ("a state plane's projection code", {2048: 4269, 3074: 10131, 3076: 9001}, (200_000, 200_000)),
        ("a UTM zone's code and no unit", {2048: 4326, 3074: 16033}, (500_000, 5_500_000)),
        ("a UTM zone's code and no datum", {3074: 16034, 3076: 9001}, (500_000, 5_500_000)),
    ]:
        entries = sorted({1024: 1, 3072: 32767, **keys}.items())
        directory = (1, 1, 0, len(entries), *(number for key, value in entries for number in (key, 0, 1, value)))
        path = folder / f"keys-{keys[3074]}.tif"
        tags = {33550: (1.0, 1.0, 0.0), 33922: (0.0, 0.0, 0.0, *map(float, place), 0.0), 34735: directory}
        Image.new("L", (SIDE, SIDE), 99).save(path, tiffinfo=tags)
        with rasterio.open(path) as raster:
            yield Case(label, path, raster.crs, [raster.transform * corner for corner in CORNERS])


def write_model(path):
    """A detector that always finds one box, which is the whole picture."""
    table = np.zeros((1, 5, 21), np.float32)
    table[0, :, 0] = SIDE / 2, SIDE / 2, SIDE, SIDE, 0.9
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("Identity", ["table"], ["output0"])],
        "constant",
        [onnx.helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, [1, 3, SIDE, SIDE])],
        [onnx.helper.make_tensor_value_info("output0", onnx.TensorProto.FLOAT, table.shape)],
        [onnx.numpy_helper.from_array(table, "table")],
    )
    onnx.save(onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)]), path)


def in_space(crs, points):
    """The points in metres from the earth's centre, where poles and the 180th meridian are nothing special."""
    columns = np.transpose(points)
    longitude, latitude = np.radians(columns if crs is WGS84 else transform(crs, WGS84, *columns))
    normal = 6378137 / np.sqrt(1 - 0.00669438 * np.sin(latitude) ** 2)
    across = normal * np.cos(latitude)
    return np.transpose(
        [across * np.cos(longitude), across * np.sin(longitude), normal * 0.99330562 * np.sin(latitude)]
    )


def read_with_ogr(paths):
    """The corners in WGS 84 that GDAL's own GeoJSON reader gives, by each file's stem."""
    layers = "".join(
        f'<OGRVRTLayer name="{path.stem}"><SrcDataSource>{path}</SrcDataSource></OGRVRTLayer>' for path in paths
    )
    union = f"<SourceLayerFieldName>stem</SourceLayerFieldName><LayerSRS>EPSG:4326</LayerSRS>{layers}"
    source = f'<OGRVRTDataSource><OGRVRTUnionLayer name="all">{union}</OGRVRTUnionLayer></OGRVRTDataSource>'
    environment = {name: value for name, value in os.environ.items() if name != "PROJ_DATA"}
    merged = json.loads(subprocess.check_output(["ogr2ogr", "-f", "GeoJSON", "/vsistdout/", source], env=environment))
    return {one["properties"]["stem"]: one["geometry"]["coordinates"][0][:4] for one in merged["features"]}


def judge(case, path, from_ogr):
    """Gives what became of the case and its error in metres, or raises an AssertionError."""
    layer = json.loads(path.read_text())
    (feature,) = layer["features"]
    points = feature["geometry"]["coordinates"][0][:4]
    name = layer.get("crs", {}).get("properties", {}).get("name")
    assert not (name and case.must_convert), "it is not converted"
    assert "LOCAL_CS" not in (name or ""), "it has no system"
    crs = CRS.from_user_input(name) if name else WGS84
    is_same_system = name and (name == case.text or crs == case.crs)
    if case.is_user_defined:
        crs, points = WGS84, from_ogr[path.stem]
    elif is_same_system:
        # GDAL would take the same way from both, and its search for a way is what takes the time here.
        assert np.allclose(np.mean(points, 0), np.mean(case.corners, 0), rtol=0, atol=1e-6), "its coordinates changed"
        return "kept", 0
    found, truth = in_space(crs, points), in_space(case.crs, case.corners)
    error = math.dist(found.mean(0), truth.mean(0))
    assert error < 2, f"it is {error:.1f} m off"
    area = np.linalg.norm(np.cross(truth[2] - truth[0], truth[3] - truth[1])) / 2
    assert abs(feature["properties"].get("area_m2", area) / area - 1) < 0.01, "its area is wrong"
    return "kept" if name else "converted", error


def main():
    tally, failures, largest = Counter(), [], 0
    with tempfile.TemporaryDirectory() as scratch, rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE"):
        folder = Path(scratch, "maps")
        folder.mkdir()
        cases = list(user_defined_cases(folder))
        for case in cases:
            case.is_user_defined = True
        cases += epsg_cases(folder, int(sys.argv[1]) if sys.argv[1:] else None, tally)
        write_model(Path(scratch, "box.onnx"))
        command = [os.environ["SEGGATE"], "predict", "maps", "--model=box.onnx", "--format=geojson", "--overlay=none"]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
        lines = {Path(line["request_info"]["file_id"]).name: line for line in map(json.loads, done.stdout.splitlines())}
        assert len(lines) == len(cases), done.stderr
        results = {case.label: Path(scratch, "outputs", case.path.stem + ".geojson") for case in cases}
        from_ogr = read_with_ogr(filter(Path.exists, (results[case.label] for case in cases if case.is_user_defined)))
        for case in cases:
            refusal = lines[case.path.name].get("error")
            try:
                if refusal:
                    assert "coordinate system" in refusal and not (case.must_convert or case.is_user_defined), refusal
                    outcome, error = "refused", 0
                else:
                    outcome, error = judge(case, results[case.label], from_ogr)
                tally[outcome] += 1
                largest = max(largest, error)
            except (AssertionError, CRSError, CPLE_BaseError) as failure:
                failures.append(f"{case.label}: {failure}")
    print(f"{len(cases)} files: {dict(tally)}. The largest error is {largest:.2f} m.")
    sys.exit("\n".join(failures) or None)


main()
