"""Stable-Baselines3's `monitor.csv` and `evaluations.npz`. Episodes have no identity, so none is paired."""

import io
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rlverdict.attempts.attempt import Attempt
from rlverdict.attempts.results import Results
from rlverdict.errors import InputError, TooLargeError
from rlverdict.readers.content.archive import Archive
from rlverdict.readers.content.base import Content, FileContent, Row
from rlverdict.readers.content.json_text import parse_json
from rlverdict.readers.content.text import Text
from rlverdict.readers.folder import combine
from rlverdict.readers.metrics import choose_metric
from rlverdict.readers.options import ReadOptions
from rlverdict.readers.values import as_score, as_setup, as_step, at, listed, scored

if TYPE_CHECKING:
    from numpy.typing import NDArray

FORMAT = "Stable-Baselines3"
MONITOR_COLUMNS = ("r", "l", "t")
MAX_EPISODES = 10_000_000


def recognises_monitor(content: Content, options: ReadOptions) -> bool:
    return isinstance(content, Text) and content.has(*MONITOR_COLUMNS)


def read_monitor(content: Content, options: ReadOptions) -> Results:
    return _name_episodes(_read_monitor(content, options))


def read_monitors(name: str, contents: Sequence[FileContent], options: ReadOptions) -> Results:
    """A vectorised environment writes a file for each of its copies."""
    folders = sorted({content.file.path.parent for content in contents})
    # Copies are named 0.monitor.csv, 1.monitor.csv and so on; other names are other runs.
    copies = len(contents) == 1 or all(c.file.path.name.partition(".")[0].isdigit() for c in contents)
    if len(folders) > 1 or not copies:
        files = listed((content.name for content in contents), most=6)
        raise InputError(f"{name}: the folder holds several runs; name one of {files}")
    return _name_episodes(combine(name, [_read_monitor(content, options) for content in contents]))


def _read_monitor(content: Content, options: ReadOptions) -> Results:
    assert isinstance(content, Text)
    metric = choose_metric(content, [name for name in content.columns if name != "t"], options.metric, "r")

    def to_attempt(row: Row) -> Attempt:
        return scored("", as_score(row.get(metric)))

    results = content.results(FORMAT, content.map_rows(to_attempt), metric)
    if content.file.head.startswith(b"#{"):
        with content.blamed("line 1"):
            environment = at(parse_json(content.file.head[1:].splitlines()[0]), "env_id")
        results.setup = as_setup({"environment": environment})
    return results


def _name_episodes(results: Results) -> Results:
    results.unpaired = True
    for index, attempt in enumerate(results.attempts, 1):
        attempt.task_id = f"episode-{index}"
    return results


def recognises_evaluations(content: Content, options: ReadOptions) -> bool:
    return isinstance(content, Archive) and {"timesteps.npy", "results.npy"} <= content.members.keys()


def read_evaluations(content: Content, options: ReadOptions) -> Results:
    assert isinstance(content, Archive)
    names = [name for name in ("results", "successes", "ep_lengths") if f"{name}.npy" in content.members]
    metric = choose_metric(content, names, options.metric, "results")
    steps, scores = _array(content, "timesteps").ravel(), _array(content, metric)
    if scores.ndim < 2 or len(scores) != len(steps) or scores.size != len(steps) * scores.shape[1]:
        raise content.error(f"`{metric}` does not have one row of episodes for each of `timesteps`")
    # A resumed run may evaluate one step twice; the later stands.
    rows = dict(zip(map(as_step, steps.tolist()), scores.reshape(scores.shape[:2]).tolist(), strict=True))
    attempts = []
    for step, row in rows.items():
        for index, score in enumerate(row, 1):
            attempt = scored(f"episode-{index}", as_score(score))
            attempt.step, attempt.phase = step, "baseline" if step == 0 else "evaluation"
            attempts.append(attempt)
    results = content.results(FORMAT, attempts, metric)
    results.unpaired, results.has_phases = True, 0 in rows
    return results


def _array(archive: Archive, name: str) -> "NDArray[Any]":
    """Not `numpy.load`, which sets aside as much memory as a header asks for."""
    from tokenize import TokenError

    import numpy as np
    from numpy.lib import format

    stream = io.BytesIO(archive.read(f"{name}.npy"))
    try:
        read_header = (
            format.read_array_header_1_0
            if format.read_magic(stream) == (1, 0)
            else format.read_array_header_2_0
        )
        shape, fortran_order, dtype = read_header(stream)
        if dtype.kind not in "biuf":
            raise InputError(f"`{name}` holds pickled objects or text, and only numbers are read")
        if math.prod(size or 1 for size in shape) > MAX_EPISODES:
            raise TooLargeError(f"{archive.name}: `{name}` is over the limit of {MAX_EPISODES:,} episodes")
        return np.frombuffer(stream.read(), dtype).reshape(shape, order="F" if fortran_order else "C")
    except InputError:
        raise
    except (ValueError, TypeError, SyntaxError, TokenError) as error:
        raise InputError(f"`{name}` is not a NumPy array ({error})") from None
