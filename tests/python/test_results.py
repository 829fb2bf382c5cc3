"""A result's arrays and pictures."""

import io

import numpy as np
import pycocotools.mask
from PIL import Image
from support import DEMO, PICTURE, RGB, TestCase, demo, detections, predict

import seggate


class Results(TestCase):
    def test_the_arrays_hold_the_reply(self) -> None:
        result = demo()(PICTURE, masks="rle")
        found = detections(result)
        np.testing.assert_allclose(result.boxes, [list(one["box"].values()) for one in found], atol=0.01)
        np.testing.assert_allclose(result.confidences, [one["confidence"] for one in found], atol=1e-6)
        self.assertEqual(list(result.class_names), [one["class_name"] for one in found])
        self.assertEqual(list(result.class_names), [demo().class_names[index] for index in result.class_ids])
        assert result.masks is not None
        self.assertTrue(np.array_equal(result.masks, [pycocotools.mask.decode(one["mask"]["rle"]) for one in found]))
        self.assertEqual([result.boxes.dtype, result.class_ids.dtype, result.masks.dtype], [np.float32, np.int64, bool])

    def test_a_picture_has_nothing_of_a_video(self) -> None:
        result = demo()(PICTURE)
        self.assertEqual([result.track_ids, result.frame, result.time, result.counts], [None] * 4)
        self.assertEqual(result.events, [])

    def test_an_empty_result_keeps_its_shapes(self) -> None:
        result = demo()(PICTURE, conf=1)
        assert result.masks is not None
        self.assertEqual((result.boxes.shape, result.masks.shape), ((0, 4), (0, 640, 960)))
        self.assertEqual((len(result), result.crops()), (0, []))

    def test_a_call_s_options_replace_the_model_s(self) -> None:
        with seggate.Model(DEMO, classes=["star", "ring"]) as model:
            self.assertEqual(sorted(model(PICTURE).class_names), ["ring", "star", "star"])
            self.assertEqual(list(model(PICTURE, classes=[1]).class_names), ["triangle"])

    def test_sizes_come_with_measure(self) -> None:
        self.assertIsNone(demo()(PICTURE).sizes)
        result = demo()(PICTURE, measure=True)
        self.assertEqual(result.sizes, [found["size"] for found in detections(result)])

    def test_a_plot_is_the_overlay_of_predict(self) -> None:
        for render in ["overlay", "blur"]:
            with self.subTest(render):
                predict(PICTURE, f"--render={render}", f"--outputs={self.folder / render}")
                [stored] = (self.folder / render).glob("*.png")
                result = demo()(PICTURE, render=render)
                self.assertTrue(np.array_equal(result.plot(), np.asarray(Image.open(stored).convert("RGB"))))
                self.assertTrue(np.array_equal(result.plot(channels="bgr"), result.plot()[..., ::-1]))

    def test_crops_are_the_pixels_that_each_box_touches(self) -> None:
        result = demo()(PICTURE)
        for box, rgb, bgr in zip(result.boxes, result.crops(), result.crops(channels="bgr"), strict=True):
            (left, top), (right, bottom) = np.floor(box[:2]).astype(int), np.ceil(box[2:]).astype(int)
            self.assertTrue(np.array_equal(rgb, RGB[top:bottom, left:right]))
            self.assertTrue(np.array_equal(bgr, rgb[..., ::-1]))

    def test_a_hiding_render_hides_in_every_picture(self) -> None:
        result = demo()(PICTURE, render="fill", classes="circle")
        masks = demo()(PICTURE, classes="circle").masks
        assert masks is not None
        objects = masks.any(axis=0)
        in_notebook = np.asarray(Image.open(io.BytesIO(result._repr_jpeg_())))
        self.assertEqual(result.plot()[objects].max(), 0)
        self.assertLess(in_notebook[objects].mean(), 2)
        middles = [crop[crop.shape[0] // 2, crop.shape[1] // 2].max() for crop in result.crops()[:2]]
        self.assertEqual(middles, [0, 0])

    def test_a_result_outlives_its_model(self) -> None:
        with seggate.Model(DEMO) as model:
            result = model(PICTURE)
        self.assertTrue(np.array_equal(result.plot(), demo()(PICTURE).plot()))
