"""The latest step as a few lines of text."""

from rlverdict.cloud.kernel.layout import CAUSES, DIMENSIONS, Array, Record
from rlverdict.cloud.scenario import Scenario

_BAR_WIDTH = 20


def render_step(scenario: Scenario, world: Record, pools: Array, out: Record) -> str:
    hours, minutes = divmod(int(world["elapsed_s"]) // 60, 60)
    counts = zip(scenario.resources, pools["count"].tolist(), strict=True)
    causes = ", ".join(
        f"{name} {rate:.2%}" for name, rate in zip(CAUSES, out["error_rates"], strict=True) if rate
    )
    unpriced = [f"{name} {usd:.3f}" for name, usd in zip(DIMENSIONS, out["usd_hr"], strict=True) if usd][1:]
    sla = "SLA broken" if out["sla_violations"] else "SLA kept"
    title = f"{_plain(scenario.name)}  step {world['step']} of {scenario.max_steps}"
    p95_ms, limit_ms = out["p95_ms"], scenario.max_p95_ms
    return "\n".join(
        [
            f"{title}  {hours}h {minutes:02}m  {sla}",
            f"traffic   {out['offered_rps']:,.0f} rps, {out['error_rate']:.2%} failed  {causes}".rstrip(),
            "nodes     " + ", ".join(f"{_plain(resource.id)} {count}" for resource, count in counts),
            f"app CPU   {_bar(out['cpu'])} {out['cpu']:.0%}",
            f"db CPU    {_bar(out['database_cpu'])} {out['database_cpu']:.0%}",
            f"p95       {_bar(p95_ms / limit_ms)} {p95_ms:,.0f} of {limit_ms:g} ms",
            f"USD/hour  list price {out['list_usd_hr']:.3f}, whole bill {out['full_usd_hr']:.3f}",
            "unpriced  " + (", ".join(unpriced) or "nothing"),
        ]
    )


def _bar(share: float) -> str:
    filled = round(_BAR_WIDTH * min(1.0, share))
    return "[" + "#" * filled + "." * (_BAR_WIDTH - filled) + "]"


def _plain(text: str) -> str:
    """A name from a file must not reach the terminal as control codes."""
    return text if text.isprintable() else ascii(text)
