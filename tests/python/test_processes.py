"""Threads, signals, pickles, forks and the interpreter's end."""

import contextlib
import pickle
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from support import DEMO, PATIENCE, PICTURE, RGB, TestCase, demo, detections, program

import seggate


class Processes(TestCase):
    def test_every_model_of_a_process_gets_onnx_runtime(self) -> None:
        code = """
            for _ in range(2):
                with seggate.Model(engine="onnxruntime") as one, seggate.Model(engine="onnxruntime") as other:
                    print(len(one(PICTURE)), len(other(PICTURE)))
        """
        self.assertEqual(self.output_of(code), "6 6\n6 6\n")

    def test_threads_share_a_model_and_get_their_own_results(self) -> None:
        model = demo()
        pictures = [RGB[:, 20 * index :] for index in range(32)]
        with ThreadPoolExecutor(len(pictures)) as pool:
            results = list(pool.map(lambda picture: model(picture, channels="rgb"), pictures))
        for picture, result in zip(pictures, results, strict=True):
            self.assertEqual(result.to_dict()["image"]["width"], picture.shape[1])
            self.assertEqual(sorted(result.class_names), sorted(model(picture, channels="rgb").class_names))

    def test_other_threads_run_during_a_call(self) -> None:
        model, file = demo(), PICTURE.read_bytes()
        model(file)
        # With so long an interval, the other thread runs only when this one gives the GIL up.
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1000)
        may_end = threading.Event()
        other = threading.Thread(target=may_end.wait)
        other.start()
        may_end.set()
        for _ in range(100):
            model(file)
            if other not in threading.enumerate():
                return
        self.fail("the other thread never ran")

    def test_a_pickle_holds_the_settings(self) -> None:
        with seggate.Model(DEMO, channels="bgr", classes="star") as model:
            pickled = pickle.dumps(model)
        self.assertLess(len(pickled), 1000)
        with pickle.loads(pickled) as copy:
            self.assertEqual(detections(copy(RGB[..., ::-1])), detections(demo()(PICTURE, classes="star")))

    def test_a_pickle_finds_its_files_from_another_folder(self) -> None:
        names = [f"shape{index}" for index, _ in enumerate(demo().class_names)]
        (self.folder / "labels.txt").write_text("\n".join(names))
        (self.folder / "best.onnx").write_bytes(DEMO.read_bytes())
        with contextlib.chdir(self.folder), seggate.Model("best.onnx", labels="labels.txt") as model:
            pickled = pickle.dumps(model)
        with pickle.loads(pickled) as copy:
            self.assertEqual(copy.class_names, names)

    def test_an_error_keeps_its_code_in_a_pickle(self) -> None:
        with self.assertRaises(FileNotFoundError) as raised:
            demo()(self.folder / "missing.png")
        self.assertEqual(pickle.loads(pickle.dumps(raised.exception)).code, "file_not_found")

    def test_a_child_that_is_forked_before_any_model_works(self) -> None:
        code = """
            import os
            if os.fork():
                os.wait()
            print(len(seggate.Model()(PICTURE)))
        """
        self.assertEqual(self.output_of(code), "6\n6\n")

    def test_a_child_that_is_forked_later_is_told_to_spawn(self) -> None:
        code = """
            import os
            model = seggate.Model()
            results = model.stream([PICTURE] * 9)
            next(results)
            if os.fork():
                print(os.wait()[1], len(list(results)))
            else:
                for use in [seggate.Model, lambda: model(PICTURE), lambda: list(results)]:
                    try:
                        use()
                    except RuntimeError as error:
                        print("spawn" in str(error))
        """
        self.assertEqual(self.output_of(code), "True\nTrue\nTrue\n0 8\n")

    def test_python_ends_with_streams_left_open(self) -> None:
        code = f"""
            import itertools, threading
            model = seggate.Model()
            streams = [model.stream(itertools.repeat(PICTURE)), model.stream({str(self.clip())!r})]
            threading.Thread(target=lambda: all(model.stream(itertools.repeat(PICTURE))), daemon=True).start()
            print([len(next(stream)) > 0 for stream in streams])
        """
        self.assertEqual(self.output_of(code), "[True, True]\n")

    def test_ctrl_c_stops_a_stream_of_pictures(self) -> None:
        child = self.interruptible("itertools.repeat(PICTURE)")
        assert child.stdout is not None
        self.assertEqual(child.stdout.readline(), "a result\n")
        self.assert_stops(child)

    def test_ctrl_c_stops_the_wait_for_a_silent_camera(self) -> None:
        camera = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        camera.settimeout(PATIENCE)
        child = self.interruptible(f"'rtsp://127.0.0.1:{camera.getsockname()[1]}/silent'")
        self.enterContext(camera.accept()[0])
        self.assert_stops(child)

    def interruptible(self, source: str) -> subprocess.Popen[str]:
        """A Python that streams this expression until Ctrl-C, and then uses its model again."""
        code = f"""
            import itertools, signal
            # A shell's background job inherits SIGINT as ignored.
            signal.signal(signal.SIGINT, signal.default_int_handler)
            model = seggate.Model()
            try:
                for result in model.stream({source}):
                    print("a result", flush=True)
            except KeyboardInterrupt:
                print("interrupted", len(model(PICTURE)))
        """
        child = self.enterContext(subprocess.Popen(program(code), stdout=subprocess.PIPE, text=True))
        self.addCleanup(child.kill)
        return child

    def assert_stops(self, child: subprocess.Popen[str]) -> None:
        child.send_signal(signal.SIGINT)
        printed, _ = child.communicate(timeout=PATIENCE)
        self.assertEqual(child.returncode, 0)
        # The interrupt may come between a result's words and their line break.
        self.assertRegex(printed, r"interrupted 6\n\Z")
