"""`Model.stream`, on pictures and on video."""

import itertools
import json
import shutil
from collections.abc import Iterator
from typing import Any

import numpy as np
from support import DEMO, PICTURE, RGB, SHAPES, TestCase, demo, detections, predict

import seggate


class Streams(TestCase):
    def test_results_come_in_their_sources_order(self) -> None:
        # The large pictures take longer, so the small ones would overtake them.
        widths = [3000 - index if index % 3 == 0 else 32 + index for index in range(20)]
        results = demo().stream(np.zeros((width // 2, width), np.uint8) for width in widths)
        self.assertEqual([result.to_dict()["image"]["width"] for result in results], widths)

    def test_sources_may_be_of_mixed_kinds(self) -> None:
        sources: list[Any] = [PICTURE, PICTURE.read_bytes(), RGB]
        results = demo().stream(sources, channels="rgb")
        self.assertEqual(list(map(detections, results)), [detections(demo()(PICTURE))] * 3)

    def test_one_picture_gives_one_result(self) -> None:
        sources: list[Any] = [PICTURE, str(PICTURE), PICTURE.read_bytes(), RGB]
        for source in sources:
            self.assertEqual([len(result) for result in demo().stream(source, channels="rgb")], [len(SHAPES)])

    def test_a_folder_gives_its_pictures_by_name(self) -> None:
        for name in ["b.png", "a.png", "c.png"]:
            shutil.copy(PICTURE, self.folder / name)
        (self.folder / "notes.txt").write_text("no picture")
        names = [result.to_dict()["request_info"]["file_id"] for result in demo().stream(self.folder)]
        self.assertEqual([name[-5:] for name in names], ["a.png", "b.png", "c.png"])

    def test_an_endless_source_is_read_only_a_little_ahead(self) -> None:
        taken = itertools.count()
        frames = (RGB[:64, :64] for _ in taken)
        with seggate.Model(DEMO, channels="rgb", max_running=4) as model:
            self.assertEqual(len(list(itertools.islice(model.stream(frames), 30))), 30)
        self.assertLessEqual(next(taken) - 30, 16)

    def test_a_source_may_reuse_its_array(self) -> None:
        def camera() -> Iterator[Any]:
            buffer = np.empty_like(RGB)
            for index in range(8):
                buffer[:] = RGB if index % 2 else 255
                yield buffer

        self.assertEqual([len(result) for result in demo().stream(camera(), channels="rgb")], [0, len(SHAPES)] * 4)

    def test_the_first_failure_raises_in_its_turn(self) -> None:
        def failing_source() -> Iterator[Any]:
            yield from [PICTURE, PICTURE]
            raise KeyError("the source's own")

        cases: list[tuple[Any, type[Exception]]] = [
            ([PICTURE, PICTURE, self.folder / "missing.png", b"no picture"], FileNotFoundError),
            ([PICTURE, PICTURE, RGB, PICTURE], ValueError),
            (failing_source(), KeyError),
        ]
        for source, kind in cases:
            with self.subTest(kind.__name__):
                results = demo().stream(source)
                self.assertEqual([len(next(results)), len(next(results))], [len(SHAPES)] * 2)
                self.assertRaises(kind, next, results)
                self.assertEqual(list(results), [])

    def test_a_stream_that_is_left_waiting_blocks_no_call(self) -> None:
        with seggate.Model(DEMO, max_running=1) as model:
            results = model.stream(itertools.repeat(PICTURE))
            self.assert_alike(next(results), model(PICTURE))

    def test_a_video_is_tracked_and_counted_as_by_predict(self) -> None:
        clip, line = self.clip(), "door=200,0,200,320"
        lines = predict(clip, f"--line={line}", "--overlay=none", f"--outputs={self.folder}")
        results = list(demo().stream(clip, line=line))

        self.assertEqual([(result.frame, result.time) for result in results], [(n, n / 10) for n in range(20)])
        for result, expected in zip(results, lines, strict=True):
            self.assertEqual(detections(result), expected["detections"])
            assert result.track_ids is not None
            self.assertEqual(list(result.track_ids), [found["track_id"] or -1 for found in expected["detections"]])
        self.assertEqual(results[-1].counts, json.loads((self.folder / "clip-counts.json").read_text()))
        rows = (self.folder / "clip-events.csv").read_text().splitlines()[1:]
        self.assertGreater(len(rows), 0)
        self.assertEqual(sum(len(result.events) for result in results), len(rows))

    def test_max_videos_are_streamed_at_once(self) -> None:
        clip = self.clip()
        with seggate.Model(DEMO, max_videos=5, max_running=1) as model:
            streams = [model.stream(clip) for _ in range(5)]
            self.assertEqual([next(results).frame for results in streams], [0] * 5)

    def test_a_video_s_frame_is_hidden_too(self) -> None:
        clip = self.clip()
        [shown] = demo().stream(clip, end=0.1)
        [hidden] = demo().stream(clip, end=0.1, render="fill")
        assert shown.masks is not None
        self.assertGreater(shown.masks.sum(), 0)
        self.assertEqual(hidden.plot()[shown.masks.any(axis=0)].max(), 0)
