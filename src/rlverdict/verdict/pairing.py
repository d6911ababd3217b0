"""Pairs tasks across the phases, picks the method that suits them, and reads off the outcome."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import repeat

import numpy as np

from rlverdict.verdict import estimates
from rlverdict.verdict.estimates import Estimate, Values
from rlverdict.verdict.model import Judgement, VerdictOutcome
from rlverdict.verdict.side import Counts, Scores


class Pairing:
    """A baseline and one or more runs. Tables have a row for each, the baseline first, and a column a task."""

    def __init__(self, baseline: Scores, runs: Sequence[Scores]) -> None:
        self.baseline, self.runs, self.scale = baseline, runs, baseline.scale
        self.sides = [baseline, *runs]

    @cached_property
    def _shared(self) -> Counts:
        """Where each side keeps the tasks that all sides attempted."""
        tasks = self.baseline.side.tasks
        places = [np.arange(len(tasks))]
        for run in self.runs:
            found = map(run.side.positions.get, tasks, repeat(-1))
            places.append(places[0] if run.side.tasks == tasks else np.fromiter(found, np.int64))
        table = np.array(places, np.int64)
        return table[:, (table >= 0).all(axis=0)]

    @property
    def same_tasks(self) -> bool:
        return all(len(scores.scored) == self._shared.shape[1] for scores in self.sides)

    def table(self, column_of: Callable[[Scores], Values], errors_as_failed: bool = False) -> Values:
        """A per-task quantity, for the tasks that every side scored."""
        rows = list(zip(self.sides, self._shared, strict=True))
        paired = np.all([scores.counts(errors_as_failed)[places] > 0 for scores, places in rows], axis=0)
        return np.array([column_of(scores)[places[paired]] for scores, places in rows])

    def judge(self, alpha: float, errors_as_failed: bool) -> tuple[Judgement, Estimate | None]:
        means = self.table(lambda scores: scores.means(errors_as_failed), errors_as_failed)
        if not means.size:
            return Judgement(outcome="not_comparable"), None
        before, after = means[0], means[1:].mean(axis=0)
        differences, resolution = after - before, self.scale.resolution
        gained, lost = int((differences > resolution).sum()), int((differences < -resolution).sum())
        pass_rates = self.scale.metric == "pass_rate"
        if len(self.runs) > 1:
            run_changes = (means[1:] - before).mean(axis=1)
            estimate = estimates.across_runs(run_changes, differences, pass_rates, alpha, resolution)
        elif not pass_rates:
            estimate = estimates.paired_t(differences, alpha, resolution)
        elif (self.table(lambda scores: scores.counts(errors_as_failed), errors_as_failed) == 1).all():
            estimate = estimates.tango(gained, lost, len(differences), alpha)
        else:
            estimate = estimates.bonett_price(differences, alpha)
        judgement = _judgement(estimate, alpha, float(before.mean()), float(after.mean()), len(before))
        judgement.gained, judgement.lost = gained, lost
        return judgement, estimate


class Unpaired(Pairing):
    """Episodes with no identity: each is a task of its own side only."""

    @cached_property
    def _shared(self) -> Counts:
        return np.empty((len(self.sides), 0), np.int64)

    def judge(self, alpha: float, errors_as_failed: bool) -> tuple[Judgement, Estimate | None]:
        before, *runs = (s.means(errors_as_failed)[s.counts(errors_as_failed) > 0] for s in self.sides)
        episodes = min(len(side) for side in (before, *runs))
        if not episodes:
            return Judgement(outcome="not_comparable"), None
        pass_rates = self.scale.metric == "pass_rate"
        run_means = np.array([run.mean() for run in runs])
        if len(runs) > 1:
            changes = run_means - before.mean()
            estimate = estimates.across_runs(changes, before, pass_rates, alpha, self.scale.resolution)
        else:
            estimate = (estimates.agresti_caffo if pass_rates else estimates.welch)(before, runs[0], alpha)
        return _judgement(estimate, alpha, float(before.mean()), float(run_means.mean()), episodes), estimate


def _judgement(estimate: Estimate, alpha: float, before: float, after: float, tasks: int) -> Judgement:
    outcome: VerdictOutcome = "inconclusive"
    if estimate.p_value is not None and estimate.p_value < alpha:
        direction = sum(estimate.interval) if estimate.interval else estimate.change
        outcome = "improved" if direction > 0 else "regressed"
    return Judgement(
        outcome=outcome,
        before=before,
        after=after,
        change=estimate.change,
        interval=estimate.interval,
        p_value=estimate.p_value,
        tasks=tasks,
    )
