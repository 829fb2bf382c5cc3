"""A mistake raises the usual Python exception, which names its cause."""

import os
from typing import Any
from unittest import mock

import numpy as np
from support import DEMO, PICTURE, RGB, SHAPES, TestCase, demo

import seggate


class Errors(TestCase):
    def test_an_unknown_keyword_is_a_type_error(self) -> None:
        with self.assertRaisesRegex(TypeError, "confidence"):
            seggate.Model(DEMO, confidence=0.5)
        with self.assertRaisesRegex(TypeError, "confidence"):
            demo()(PICTURE, confidence=0.5)

    def test_a_bad_value_is_a_value_error(self) -> None:
        values: dict[str, Any] = {"conf": 2, "resize": "crop", "max_det": 0, "channels": "yuv"}
        for name, value in values.items():
            with self.subTest(name):
                with self.assertRaisesRegex(ValueError, name):
                    seggate.Model(DEMO, **{name: value})
                with self.assertRaisesRegex(ValueError, name):
                    demo()(PICTURE, **{name: value})

    def test_a_bad_flag_is_named_as_its_keyword(self) -> None:
        with self.assertRaisesRegex(ValueError, "max_running"):
            seggate.Model(DEMO, max_running="many")

    def test_the_options_for_stored_results_are_refused(self) -> None:
        options: dict[str, Any] = {"format": "png", "overlay": "inline"}
        for name, value in options.items():
            with self.assertRaisesRegex((TypeError, ValueError), name):
                demo()(PICTURE, **{name: value})

    def test_colour_needs_its_channels(self) -> None:
        for depth in [3, 4]:
            with self.assertRaisesRegex(ValueError, "channels"):
                demo()(np.zeros((8, 8, depth), np.uint8))

    def test_what_is_no_picture_is_refused(self) -> None:
        shapes = [(), (8,), (0, 8, 3), (8, 0), (8, 8, 2), (3, 8, 8), (1, 8, 8, 3)]
        sources: list[Any] = [np.zeros(shape, np.uint8) for shape in shapes]
        sources += [RGB.astype(np.float32), RGB.astype(np.int64), RGB > 0, None, 7, [PICTURE]]
        for source in sources:
            with self.subTest(repr(source)[:60]), self.assertRaises((TypeError, ValueError)):
                demo()(source, channels="rgb")

    def test_an_array_is_measured_before_it_is_copied(self) -> None:
        terabytes = np.broadcast_to(np.uint8(0), (1_000_000, 1_000_000, 3))
        with self.assertRaisesRegex(seggate.Error, "max_megapixels"):
            demo()(terabytes, channels="rgb")

    def test_each_fault_has_the_code_of_the_http_interface(self) -> None:
        faults: list[tuple[Any, dict[str, Any], type[Exception], str]] = [
            (self.folder / "missing.png", {}, FileNotFoundError, "file_not_found"),
            (b"no picture", {}, ValueError, "unsupported_picture"),
            (PICTURE.read_bytes()[:60], {}, ValueError, "damaged_picture"),
            (PICTURE, {"iou": -1}, ValueError, "bad_option"),
        ]
        for source, options, kind, code in faults:
            with self.subTest(code):
                with self.assertRaises(kind) as raised:
                    demo()(source, **options)
                self.assertEqual(vars(raised.exception)["code"], code)

    def test_a_path_that_gives_no_picture_is_named(self) -> None:
        with self.assertRaisesRegex(FileNotFoundError, f"no pictures in {self.folder}$"):
            demo().stream(self.folder)
        self.clip()
        with self.assertRaisesRegex(FileNotFoundError, "each of its videos"):
            demo().stream(self.folder)
        with self.assertRaisesRegex(ValueError, f"{self.folder} is a folder.*`stream`"):
            demo()(self.folder)
        with self.assertRaisesRegex(FileNotFoundError, "missing.mp4"):
            demo().stream(self.folder / "missing.mp4")

    def test_a_file_that_is_no_model_is_named(self) -> None:
        (self.folder / "junk.onnx").write_text("no model")
        with self.assertRaisesRegex((seggate.Error, ValueError), "junk"):
            seggate.Model(self.folder / "junk.onnx")

    def test_a_closed_model_says_so(self) -> None:
        with seggate.Model(DEMO) as model:
            pass
        model.close()
        with self.assertRaisesRegex((RuntimeError, ValueError), "closed"):
            model(PICTURE)

    def test_a_result_s_warning_is_python_s_too(self) -> None:
        with self.assertWarnsRegex(Warning, "overlap"):
            result = demo()(PICTURE, tile=480, tile_overlap=0)
        self.assertEqual([warning["code"] for warning in result.to_dict()["warnings"]], ["tiles_barely_overlap"])

    def test_a_server_s_variables_change_no_result(self) -> None:
        with mock.patch.dict(os.environ, SEGGATE_CONF="1", SEGGATE_MODEL="missing.onnx"), seggate.Model() as model:
            self.assertEqual(sorted(model(PICTURE).class_names), SHAPES)
