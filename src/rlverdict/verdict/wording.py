"""Figures and verdicts in words, the same in the terminal, the console and reports."""

from collections.abc import Sequence

from rlverdict.verdict.model import Judgement, Metric, Verdict

SCOPE_NOTE = "A verdict speaks of these tasks and this checkpoint, not of the model in general."


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some_of(names: Sequence[str], most: int = 5) -> str:
    listed = ", ".join(name[:60] for name in names[:most])
    return listed if len(names) <= most else f"{listed} and {len(names) - most:,} more"


def score(value: float | None, metric: Metric) -> str:
    if value is None:
        return "n/a"
    if metric == "reward":
        return f"{value:,.0f}" if 999.5 <= abs(value) < 1e12 else f"{value:.4g}"
    rounded = f"{100 * value:.1f}".removesuffix(".0")
    # A rate that is not quite 0% or 100% must not be shown as one.
    return f"{100 * value:.6g}%" if rounded in ("0", "100") else f"{rounded}%"


def signed(value: float, metric: Metric) -> str:
    """A change with no unit: points for a pass rate, reward otherwise."""
    if metric == "reward":
        return f"{value:+,.0f}" if 999.5 <= abs(value) < 1e12 else f"{value:+.3g}"
    return f"{100 * value:+.1g}" if 1e-12 < abs(value) < 0.0005 else f"{100 * value:+z.1f}"


def change(value: float, metric: Metric) -> str:
    return (
        signed(value, metric) if metric == "reward" else signed(value, metric).removesuffix(".0") + " points"
    )


def interval(bounds: tuple[float, float], metric: Metric) -> str:
    return f"{signed(bounds[0], metric)} to {signed(bounds[1], metric)}"


def outcome(judgement: Judgement) -> str:
    return judgement.outcome.replace("_", " ").capitalize()


def figures(judgement: Judgement, metric: Metric, confidence: float = 0.95) -> str:
    if judgement.change is None:
        return "no task was scored in both phases"
    text = f"{score(judgement.before, metric)} to {score(judgement.after, metric)}, {change(judgement.change, metric)}"
    if judgement.interval:
        text += f" ({100 * confidence:.4g}% interval {interval(judgement.interval, metric)})"
    return text if metric == "pass_rate" else f"mean reward {text}"


def sentence(verdict: Verdict, obstacle: str | None) -> str:
    opening = outcome(verdict) + (" so far" if verdict.provisional else "")
    if obstacle:
        return f"{opening}: {obstacle}."
    text = f"{opening}: {figures(verdict, verdict.metric, verdict.confidence)}"
    if verdict.runs > 1:
        text += f" over {verdict.runs} training runs"
    if verdict.gained is not None:
        text += f"; {count(verdict.gained, 'task')} gained, {verdict.lost:,} lost"
    if any(finding.code == "errors_decide" for finding in verdict.findings):
        return f"{text}. The answer depends on how errors are counted."
    if verdict.tasks_needed:
        unit = "episodes a side" if verdict.gained is None else "tasks"
        return f"{text}. A change of this size would need about {verdict.tasks_needed:,} {unit} to show."
    return f"{text}."
