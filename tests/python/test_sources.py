"""Every kind of source gives what the same picture gives as a file."""

from typing import Any

import numpy as np
from PIL import ExifTags, Image
from support import DEMO, PICTURE, RGB, SHAPES, TestCase, demo, detections, predict

import seggate

GREY = np.asarray(Image.fromarray(RGB).convert("L"))


class Sources(TestCase):
    def of_file(self, picture: Image.Image) -> seggate.Result:
        picture.save(self.folder / "picture.png", compress_level=0)
        return demo()(self.folder / "picture.png")

    def test_a_path_gives_the_line_of_predict(self) -> None:
        [line] = predict(PICTURE, "--overlay=none", "--masks=rle")
        reply = demo()(PICTURE, masks="rle").to_dict()
        self.assertEqual(sorted(found["class_name"] for found in reply["detections"]), SHAPES)
        for key in ["model", "image", "detections", "truncated", "overlay_url"]:
            self.assertEqual(reply[key], line[key], key)

    def test_text_bytes_and_pillow_s_images_are_taken(self) -> None:
        sources: list[Any] = [str(PICTURE), PICTURE.read_bytes(), Image.fromarray(RGB)]
        for source in sources:
            with self.subTest(type(source).__name__):
                self.assert_alike(demo()(source), demo()(PICTURE))

    def test_each_of_pillow_s_modes_is_seen_as_its_file_is(self) -> None:
        pictures = [Image.fromarray(RGB).convert(mode) for mode in ["L", "LA", "P", "RGBA"]]
        for picture in [*pictures, Image.fromarray(GREY.astype(np.uint16) * 16)]:
            with self.subTest(picture.mode):
                self.assert_alike(demo()(picture), self.of_file(picture))

    def test_pillow_s_image_is_rgb_whatever_the_model_s_channels(self) -> None:
        with seggate.Model(DEMO, channels="bgr") as model:
            self.assertTrue(np.array_equal(model(Image.fromarray(RGB)).plot("rgb"), demo()(PICTURE).plot("rgb")))

    def test_boxes_lie_on_the_pixels_of_pillow_s_image_whatever_its_exif(self) -> None:
        picture = Image.fromarray(RGB)
        picture.getexif()[ExifTags.Base.Orientation] = 6
        self.assert_alike(demo()(picture), demo()(PICTURE))

    def test_an_array_may_have_any_strides(self) -> None:
        padded = np.zeros((700, 1000, 5), np.uint8)
        padded[9:649, 7:967, 1:4] = RGB
        arrays = {
            "packed": RGB,
            "by columns": np.asfortranarray(RGB),
            "by planes": RGB.transpose(2, 0, 1).copy().transpose(1, 2, 0),
            "a window": padded[9:649, 7:967, 1:4],
            "backwards": RGB[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1],
            "every other": RGB.repeat(2, 0).repeat(2, 1)[::2, ::2],
        }
        for name, array in arrays.items():
            with self.subTest(name):
                self.assert_alike(demo()(array, channels="rgb"), demo()(PICTURE))

    def test_a_stride_may_be_zero(self) -> None:
        repeated = np.broadcast_to(GREY[..., None], RGB.shape)
        self.assert_alike(demo()(repeated, channels="rgb"), demo()(GREY))

    def test_channels_come_from_the_call_or_else_the_model(self) -> None:
        with seggate.Model(DEMO, channels="bgr") as model:
            self.assert_alike(model(RGB[..., ::-1].copy()), demo()(PICTURE))
            self.assert_alike(model(RGB, channels="rgb"), demo()(PICTURE))

    def test_bgr_gives_the_same_pixels_at_any_width(self) -> None:
        random = np.random.default_rng(40)
        for width in [1, 15, 16, 17, 47, 50]:
            rgb = random.integers(0, 256, (8, width, 3), np.uint8)
            drawn = demo()(rgb[..., ::-1].copy(), channels="bgr", conf=1).plot("rgb")
            self.assertTrue(np.array_equal(drawn, rgb), width)

    def test_grey_needs_no_channels(self) -> None:
        for array in [GREY, GREY[..., None]]:
            self.assert_alike(demo()(array), self.of_file(Image.fromarray(GREY)))

    def test_a_fourth_channel_is_alpha(self) -> None:
        rgba = np.dstack([RGB, np.full_like(GREY, 255)])
        rgba[:, :400, 3] = 0
        expected = self.of_file(Image.fromarray(rgba))
        self.assertLess(len(expected), len(SHAPES))
        self.assert_alike(demo()(rgba, channels="rgb"), expected)
        self.assert_alike(demo()(rgba[..., [2, 1, 0, 3]], channels="bgr"), expected)

    def test_sixteen_bits_get_the_levels_of_their_file(self) -> None:
        for scale, offset in [(257, 0), (16, 0), (2, 30_000)]:
            deep = GREY.astype(np.uint16) * scale + offset
            expected = self.of_file(Image.fromarray(deep))
            for array in [deep, np.asfortranarray(deep)]:
                with self.subTest(scale=scale, strides=array.strides):
                    self.assert_alike(demo()(array), expected)

    def test_sixteen_bits_may_be_in_colour(self) -> None:
        deep = RGB[..., ::-1].astype(np.uint16) * 257
        self.assert_alike(demo()(deep, channels="bgr", levels="full"), demo()(PICTURE))

    def test_a_camera_may_reuse_its_array(self) -> None:
        buffer = RGB.copy()
        result = demo()(buffer, channels="rgb")
        buffer[:] = 0
        self.assertTrue(np.array_equal(result.plot(), demo()(PICTURE).plot()))
        self.assertEqual(detections(demo()(buffer, channels="rgb")), [])
