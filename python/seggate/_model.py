"""A model, and the ways to call it."""

from __future__ import annotations

import difflib
import functools
import json
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from seggate import _native
from seggate._result import Result
from seggate._sources import Channels, Source, check_channels, is_one_picture, to_native

_setting_names = functools.cache(_native.setting_names)
_path_setting_names = functools.cache(_native.path_setting_names)
_option_names = functools.cache(_native.option_names)


class Model:
    """An ONNX file, its URL or an official name; or with `backend`, the name of a model on that server.

    The other keywords are the flags of `seggate predict`, with underscores. Those that are options, such as `conf`,
    become the defaults of every call. `channels` is the order of colours in arrays. `max_videos` is how many
    videos may be streamed at once, by default 4. Threads may share a model.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        channels: Channels | None = None,
        max_videos: int | None = None,
        **settings: Any,
    ) -> None:
        self._channels = check_channels(channels)
        text = _as_json({"model": model, "max_videos": max_videos, **settings}, _setting_names())
        self._settings = _with_absolute_paths(json.loads(text))
        self._open: _native.Engine | None = _native.Engine(json.dumps(self._settings))

    @property
    def class_names(self) -> list[str]:
        """The name of each class id."""
        return self._engine.class_names()

    def __call__(self, source: Source, *, channels: Channels | None = None, **options: Any) -> Result:
        """Segments a path, a file's bytes, a PIL image or an array. The keywords are the options of a request."""
        checked = self._options(options)
        return Result(self._engine.submit(*to_native(source, self._order(channels)), checked).result())

    def stream(
        self, source: Source | Iterable[Source], *, channels: Channels | None = None, **options: Any
    ) -> Iterator[Result]:
        """Segments an iterable or a folder of pictures, a video or a live stream, in order and several at once.

        The frames of a video or a live stream are also tracked and counted. The first failure ends the stream.
        """
        checked, channels = self._options(options), self._order(channels)
        if isinstance(source, str | os.PathLike):
            return _results(self._engine.stream(os.fsdecode(source), checked))
        sources: Any = [source] if is_one_picture(source) else source
        return _results(self._in_flight(iter(sources), channels, checked))

    def close(self) -> None:
        """Frees the model once its results and streams are gone, and gives back its shared memory at once."""
        if self._open is not None:
            self._open.close()
            self._open = None

    def __enter__(self) -> Model:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Callable[[], Model], tuple[()]]:
        return functools.partial(type(self), channels=self._channels, **self._settings), ()

    @property
    def _engine(self) -> _native.Engine:
        if self._open is None:
            raise ValueError("the model has been closed")
        return self._open

    def _order(self, channels: Channels | None) -> Channels | None:
        return check_channels(channels) or self._channels

    def _options(self, options: Mapping[str, Any]) -> _native.Options:
        return self._engine.options(_as_json(options, _option_names()))

    def _in_flight(
        self, sources: Iterator[Source], channels: Channels | None, options: _native.Options
    ) -> Iterator[_native.Found]:
        pending: deque[_native.Pending] = deque()
        limit = self._engine.pictures_in_flight()
        try:
            while True:
                try:
                    pending.append(self._engine.submit(*to_native(next(sources), channels), options))
                except StopIteration:
                    break
                except Exception:
                    # A failure comes in its own place, after the results of the pictures before it.
                    while pending:
                        yield pending.popleft().result()
                    raise
                while pending and (len(pending) >= limit or pending[0].is_done()):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pending.clear()


def _results(found: Iterator[_native.Found]) -> Iterator[Result]:
    try:
        for one in found:
            yield Result(one)
    finally:
        # A traceback keeps this frame alive, and with it a video's ffmpeg.
        del found


def _with_absolute_paths(settings: dict[str, Any]) -> dict[str, Any]:
    """The working folder may change, and a pickled copy may have another."""

    def is_file(name: str, value: Any) -> bool:
        is_path = name in _path_setting_names() or (name == "model" and settings.get("backend") is None)
        if not (is_path and isinstance(value, str)):
            return False
        # A program's bare name is looked up in PATH, whatever lies in the working folder.
        return os.path.isfile(value) and (name != "ffmpeg" or os.sep in value)

    return {name: str(Path(value).absolute()) if is_file(name, value) else value for name, value in settings.items()}


def _as_json(keywords: Mapping[str, Any], names: Sequence[str]) -> str:
    """Checks the keywords' names and types. Their values are checked by the engine's one table of options."""
    fields = []
    for name, value in keywords.items():
        if name not in names:
            advice = [f"did you mean {close!r}?" for close in difflib.get_close_matches(name, names, 1)]
            raise TypeError(f"unknown keyword {name!r}; {advice[0] if advice else 'there are ' + ', '.join(names)}")
        try:
            fields.append(f'"{name}":{json.dumps(value, default=_plain, allow_nan=False)}')
        except (TypeError, ValueError) as cause:
            raise type(cause)(f"{name} cannot be {value!r}") from None
    return "{" + ",".join(fields) + "}"


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, set | frozenset | range):
        return list(value)
    raise TypeError
