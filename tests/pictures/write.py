"""Writes test pictures into the current folder with GDAL, Pillow and libheif: `write.py tiff|jpeg|heif|colours SCENE`.

Beside each file that should be read lies NAME.png, which is what its own writer's library sees in it.
A file whose name has "lossy" in it may be decoded a little differently.
"""

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pillow_heif
import rasterio
from numpy.typing import NDArray
from PIL import Image, ImageOps

Array = NDArray[Any]


def expect(name: str, pixels: Array) -> None:
    """`pixels` are 8-bit grey, RGB or RGBA, in the order row, column, channel."""
    picture = Image.fromarray(pixels.astype(np.uint8)).convert("RGBA")
    Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).save(f"{name}.png", compress_level=1)


def by_gdal(name: str, bands: Array, shown: Array | None = None, **options: Any) -> None:
    """`bands` are in the order row, column, band. `shown` is by default the first three, as GDAL reads them back."""
    height, width, count = bands.shape
    options = {"driver": "GTiff", "compress": "deflate"} | options
    meanings = options.pop("meanings", None)
    with rasterio.open(name, "w", width=width, height=height, count=count, dtype=bands.dtype, **options) as file:
        if meanings:
            file.colorinterp = [rasterio.enums.ColorInterp[meaning] for meaning in meanings]
        file.write(bands.transpose(2, 0, 1))
    with rasterio.open(name) as file:
        expect(name, file.read()[:3].transpose(1, 2, 0).squeeze() if shown is None else shown)


def by_pillow(name: str, picture: Image.Image, **options: Any) -> None:
    picture.save(name, **options)
    expect(name, np.asarray(ImageOps.exif_transpose(Image.open(name)).convert("RGBA")))


def with_alpha(rgb: Array) -> Array:
    """Adds a band that rises from 128 at the left to 255 at the right."""
    ramp = np.linspace(128, 255, rgb.shape[1]).astype(np.uint8)
    return np.dstack([rgb, np.broadcast_to(ramp, rgb.shape[:2])])


def geotiffs(rgb: Array) -> None:
    four = with_alpha(rgb)
    deep = rgb.astype(np.uint16) * 257
    infrared = {"photometric": "rgb", "alpha": "unspecified"}
    by_gdal("nir-predictor.tif", four, predictor=2, **infrared)
    by_gdal("nir-tiled.tif", four, tiled=True, **infrared)
    by_gdal("nir-planar-lzw.tif", four, compress="lzw", predictor=2, interleave="band", **infrared)
    by_gdal("nir-lossy-jpeg.tif", four, compress="jpeg", tiled=True, **infrared)
    by_gdal("alpha.tif", four, four, photometric="rgb", alpha="yes", predictor=2, tiled=True)
    on_a_map = {"crs": "EPSG:32633", "transform": rasterio.Affine(0.5, 0, 500_000, 0, -0.5, 4_000_000)}
    edged = four.copy()
    edged[:20, :, 3] = 0
    by_gdal("nir-as-alpha.tif", edged, np.where(edged[..., 3:] > 0, rgb, 255), **on_a_map)
    by_gdal("alpha-16.tif", four.astype(np.uint16) * 257, four, photometric="rgb", alpha="yes")
    by_gdal("alpha-webp.tif", four, four, compress="webp", webp_lossless=True, tiled=True)
    by_gdal("grey-alpha.tif", four[..., 2:], four[..., [2, 2, 2, 3]], alpha="yes")
    by_gdal("planar-tiled.tif", rgb, interleave="band", tiled=True)
    by_gdal("big-endian-bigtiff.tif", deep, rgb, bigtiff="yes", endianness="big", predictor=2)
    by_gdal("packbits.tif", rgb, compress="packbits")
    by_gdal("zstd.tif", rgb, compress="zstd")
    by_gdal("zstd-22.tif", deep, rgb, compress="zstd", zstd_level=22, predictor=2, tiled=True, blockxsize=512)
    by_gdal("cog-lossy-jpeg.tif", rgb, driver="COG", compress="jpeg")
    by_gdal("strips-lossy-ycbcr.tif", rgb, compress="jpeg", photometric="ycbcr", blockysize=48)
    by_gdal("rgb-lossy-jpeg.tif", rgb, compress="jpeg")
    by_gdal("planar-lossy-jpeg.tif", rgb, compress="jpeg", interleave="band")
    by_gdal("three-bands-16.tif", deep, rgb)
    by_gdal("blue-first.tif", deep[..., [2, 1, 0, 0]], rgb, meanings=["blue", "green", "red", "undefined"])
    by_gdal("packed-12.tif", np.round(rgb * (4095 / 255)).astype(np.uint16), rgb, nbits=12, tiled=True)
    by_gdal("float-0-255.tif", rgb.astype(np.float32), rgb, photometric="rgb")
    by_gdal("float-0-1.tif", (rgb / 255).astype(np.float32), rgb, predictor=3, tiled=True)
    by_gdal("float-16.tif", rgb.astype(np.float32), rgb, nbits=16)
    by_gdal("float-64.tif", rgb / 255, rgb, compress="zstd", predictor=3)
    by_gdal("white-is-zero.tif", rgb[..., :1], 255 - rgb[..., 0], photometric="miniswhite")
    for bits in (1, 2, 4):
        grey = rgb[..., :1] >> (8 - bits)
        by_gdal(f"grey-{bits}.tif", grey, grey[..., 0] * (255 // (2**bits - 1)), nbits=bits)
    for no_data in (0, 200):
        gap = rgb.copy()
        gap[:256, :256] = no_data
        by_gdal(f"sparse-{no_data}.tif", gap, tiled=True, sparse_ok=True, nodata=no_data)


def tiffs(scene: Image.Image) -> None:
    geotiffs(np.asarray(scene))
    by_pillow("palette.tif", scene.quantize(64), compression="tiff_lzw")
    by_pillow("cmyk.tif", scene.convert("CMYK"))
    by_pillow("fax.tif", scene.convert("1"), compression="group4")
    by_pillow("fax-lowest-bit-first.tif", scene.convert("1"), compression="group4", tiffinfo={262: 0, 266: 2})
    by_pillow("pages.tif", scene, save_all=True, append_images=[scene.rotate(180)])
    by_pillow("scanner-lossy-jpeg.tif", scene.convert("YCbCr"), compression="jpeg")


def jpegs(scene: Image.Image) -> None:
    small = scene.resize((61, 43))
    by_pillow("baseline.jpg", small, quality=90)
    by_pillow("optimised.jpg", small, optimize=True, subsampling="4:2:2")
    by_pillow("restarts.jpg", small, restart_marker_blocks=2)
    by_pillow("progressive.jpg", small, quality=90, progressive=True)
    by_pillow("progressive-grey.jpg", small.convert("L"), progressive=True, restart_marker_blocks=3)
    by_pillow("progressive-cmyk.jpg", small.convert("CMYK"), progressive=True)


def heifs(scene: Image.Image) -> None:
    pillow_heif.register_heif_opener()
    translucent = Image.fromarray(with_alpha(np.asarray(scene)))
    sideways = Image.Exif()
    sideways[274] = 6
    fast = {"enc_params": {"preset": "ultrafast"}}
    by_pillow("lossy.heic", scene, **fast)
    by_pillow("lossy-alpha.heic", translucent, **fast)
    by_pillow("lossy-grid.heic", scene.rotate(90, expand=True), tile_size=256, exif=sideways.tobytes(), **fast)
    by_pillow("lossy-alpha.avif", translucent, speed=10)
    by_pillow("lossy-turned.avif", scene.rotate(90, expand=True), exif=sideways, speed=10)
    for name, mode, pixels in [("lossy-10.heic", "RGB;16", scene), ("lossy-10-alpha.heic", "RGBA;16", translucent)]:
        deep = np.asarray(pixels).astype(np.uint16) * 257
        pillow_heif.from_bytes(mode, scene.size, deep.tobytes()).save(name, **fast)
        assert pillow_heif.open_heif(name).info["bit_depth"] == 10
        expect(name, np.asarray(Image.open(name)))


def colours(scene: Image.Image) -> None:
    """The scene in other colour spaces, which only `nclx` names. The formulas are from ITU-R BT.2087 and BT.2100."""
    levels = np.asarray(scene) / 255
    light = np.where(levels < 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    p3 = light @ np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]]).T
    nits = 203 * light @ np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]).T
    power = (nits / 10_000) ** 0.1593
    hlg = nits / 1000 * (nits / 1000 @ [0.2627, 0.6780, 0.0593])[..., None] ** (1 / 1.2 - 1)
    hlg = np.where(hlg <= 1 / 12, np.sqrt(3 * hlg), 0.17883 * np.log(np.maximum(12 * hlg - 0.28467, 1e-9)) + 0.55991)
    for name, signal, (primaries, transfer, matrix) in [
        ("p3.heic", 1.055 * p3 ** (1 / 2.4) - 0.055, (12, 13, 6)),
        ("pq.heic", ((0.8359 + 18.8516 * power) / (1 + 18.6875 * power)) ** 78.8438, (9, 16, 9)),
        ("hlg.heic", hlg, (9, 18, 9)),
        ("mismatch.heic", levels, (9, 18, 6)),
    ]:
        heif = pillow_heif.from_bytes("RGB;16", scene.size, np.round(signal * 65535).astype("<u2").tobytes())
        nclx = {"color_primaries": primaries, "transfer_characteristics": transfer, "matrix_coefficients": matrix}
        heif.save(name, quality=90, enc_params={"preset": "ultrafast"}, full_range_flag=1, **nclx)
    # Its container now says sRGB, and its bitstream still says HLG.
    mismatch = Path("mismatch.heic")
    before, after = mismatch.read_bytes().split(b"nclx\0\x09\0\x12")
    mismatch.write_bytes(before + b"nclx\0\x01\0\x0d" + after)
    for library in Path(pillow_heif.__file__).parents[1].glob("pillow_heif.libs/libheif*"):
        Path("libheif.so.1").symlink_to(library)


if __name__ == "__main__":
    warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
    write = {"tiff": tiffs, "jpeg": jpegs, "heif": heifs, "colours": colours}[sys.argv[1]]
    write(Image.open(Path(sys.argv[2])).convert("RGB"))
