"""Lays what the readers found out as one run: baseline, training and evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from rlverdict.attempts.attempt import Attempt
from rlverdict.attempts.event import PHASES, Phase
from rlverdict.attempts.results import Finding, Results
from rlverdict.attempts.summary import Summary, summarize_tallies, tally_phases
from rlverdict.errors import InputError
from rlverdict.verdict.evidence import Evidence, Training, last_step
from rlverdict.verdict.side import Side


@dataclass
class Assembled:
    """With several training runs, `evaluations` has one list for each."""

    sources: list[Results]
    baseline: list[Attempt]
    evaluations: list[list[Attempt]]
    training: list[Attempt] = field(default_factory=list)

    @property
    def findings(self) -> list[Finding]:
        from_files = [finding for results in self.sources for finding in results.findings]
        return list(dict.fromkeys([*_setup_changes(self.sources), *from_files]))

    def evidence(self) -> Evidence:
        checkpoints = [_by_step(attempts) for attempts in self.evaluations]
        steps = [last_step(list(by_step)) for by_step in checkpoints]
        runs = [by_step.pop(step, []) for by_step, step in zip(checkpoints, steps, strict=True)]
        one_run = len(runs) == 1
        return Evidence(
            baseline=Side.of(self.baseline),
            runs=[Side.of(attempts) for attempts in runs],
            step=steps[0] if one_run else None,
            earlier_checkpoints={step: Side.of(a) for step, a in checkpoints[0].items()} if one_run else {},
            training=Training.of(self.training, runs[0]),
            lost_training_events=any(r.dropped_training_events for r in self.sources),
            lost_other_events=any(r.dropped_events > r.dropped_training_events for r in self.sources),
            unpaired=any(results.unpaired for results in self.sources),
            unfinished=any(results.unfinished for results in self.sources),
            findings=self.findings,
            inputs=[results.describe() for results in self.sources],
        )

    def phases(self) -> dict[Phase, list[Attempt]]:
        evaluation = [attempt for attempts in self.evaluations for attempt in attempts]
        return {"baseline": self.baseline, "training": self.training, "evaluation": evaluation}

    def summary(self) -> Summary | None:
        """None where nothing has a pass or a fail."""
        tallies = tally_phases(self.phases())
        counts = tallies.values()
        if any(tally.reward_only for tally in counts) and not any(t.passed or t.failed for t in counts):
            return None
        return summarize_tallies("local", tallies, sum(results.dropped_events for results in self.sources))


def mark_passes(sources: Sequence[Results], pass_threshold: float | None) -> None:
    """Give outcomes to rewards, where the user set a pass mark or all the rewards are 0 or 1."""
    rewarded = [
        a for results in sources for a in results.attempts if a.reward is not None and a.outcome != "error"
    ]
    if pass_threshold is not None:
        for attempt in rewarded:
            attempt.outcome = "passed" if (attempt.reward or 0.0) >= pass_threshold else "failed"
        return
    unmarked = [attempt for attempt in rewarded if attempt.outcome is None]
    # Shaped training rewards say nothing of whether an evaluation is pass or fail.
    if all(attempt.reward in (0, 1) for attempt in unmarked if attempt.phase != "training"):
        all_binary = all(attempt.reward in (0, 1) for attempt in unmarked)
        for attempt in unmarked:
            if all_binary or attempt.phase != "training":
                attempt.outcome = "passed" if attempt.reward else "failed"


def one_log(results: Results) -> Assembled:
    phases = _by_phase(results)
    return Assembled([results], phases["baseline"], [phases["evaluation"]], phases["training"])


def before_and_after(before: Results, runs: Sequence[Results]) -> Assembled:
    """A source that holds several phases gives its evaluation; as BEFORE, its last checkpoint."""
    checkpoints = _by_step(_judged_attempts(before))
    baseline = checkpoints[last_step(list(checkpoints))]
    evaluations = [_judged_attempts(results) for results in runs]
    if any(results.format != before.format for results in runs):
        # Each format fingerprints its own rendering of a prompt.
        baseline = [msgspec.structs.replace(attempt, prompt_hash=None) for attempt in baseline]
    training = _by_phase(runs[0])["training"] if len(runs) == 1 and runs[0].has_phases else []
    return Assembled([before, *runs], baseline, evaluations, training)


def _judged_attempts(results: Results) -> list[Attempt]:
    phases = _by_phase(results)
    attempts = phases["evaluation"] or phases["baseline"]
    if not attempts:
        raise InputError(f"{results.source} holds training attempts only; compare needs an evaluation")
    return attempts


def _by_phase(results: Results) -> dict[Phase, list[Attempt]]:
    return {phase: [attempt for attempt in results.attempts if attempt.phase == phase] for phase in PHASES}


def _by_step(attempts: list[Attempt]) -> dict[int | None, list[Attempt]]:
    grouped: dict[int | None, list[Attempt]] = {}
    for attempt in attempts:
        grouped.setdefault(attempt.step, []).append(attempt)
    return grouped


def _setup_changes(sources: Sequence[Results]) -> list[Finding]:
    before, *runs = sources
    changes = {
        f"{name} was {before.setup[name][:80]}, then {run.setup[name][:80]}": None
        for run in runs
        for name in sorted(before.setup.keys() & run.setup.keys())
        if before.setup[name] != run.setup[name]
    }
    if not changes:
        return []
    return [
        Finding("setup_changed", f"The set-up changed, which alone can move a score: {'; '.join(changes)}.")
    ]
