"""Before and after, task by task."""

from collections.abc import Iterator

import numpy as np

from rlverdict.verdict.estimates import Values
from rlverdict.verdict.evidence import Evidence, Rules
from rlverdict.verdict.judge import scale_of
from rlverdict.verdict.model import TaskFilter, TaskPage, TaskRow, TaskScore
from rlverdict.verdict.side import Scores


class TaskTable:
    """Every task of the baseline or of the judged checkpoint. With several runs, `run` picks one."""

    def __init__(self, evidence: Evidence, rules: Rules | None = None, run: int = 0) -> None:
        scale = scale_of(evidence, rules or Rules())
        self.metric = scale.metric
        self._ids = list(evidence.baseline.positions | evidence.runs[run].positions)
        self._before = self._columns(Scores(evidence.baseline, scale))
        self._after = self._columns(Scores(evidence.runs[run], scale))
        self._change = (
            np.full(len(self._ids), np.nan) if evidence.unpaired else self._after[0] - self._before[0]
        )
        self._change[np.abs(self._change) <= scale.resolution] = 0.0
        self._matching = {
            "all": np.arange(len(self._ids)),
            "gained": np.flatnonzero(self._change > 0),
            "lost": np.flatnonzero(self._change < 0),
            "errored": np.flatnonzero(self._before[2] + self._after[2]),
        }

    def _columns(self, scores: Scores) -> Values:
        """TaskScore's fields as rows. Place -1 is an extra column for tasks that this side lacks."""
        own = np.array([scores.means(), scores.scored, scores.errors, scores.in_progress])
        find = scores.side.positions.get
        places = np.array([find(task, -1) for task in self._ids], np.int64)
        return np.column_stack([own, [np.nan, 0, 0, 0]])[:, places]

    def __iter__(self) -> Iterator[TaskRow]:
        return map(self._row, range(len(self._ids)))

    def page(self, only: TaskFilter = "all", offset: int = 0, limit: int = 50) -> TaskPage:
        matching = self._matching[only]
        return TaskPage(
            self.metric,
            [self._row(place) for place in matching[offset : offset + limit]],
            {name: len(places) for name, places in self._matching.items()},
            offset + limit if offset + limit < len(matching) else None,
        )

    def _row(self, place: int) -> TaskRow:
        before, after = (
            TaskScore(_known(side[0, place]), *map(int, side[1:, place]))
            for side in (self._before, self._after)
        )
        return TaskRow(self._ids[place], before, after, _known(self._change[place]))


def _known(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
