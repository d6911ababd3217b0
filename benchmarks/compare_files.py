"""Times `rlverdict compare` on two JSON Lines files against parsing them with the standard library.

Both run as fresh processes, turn about; each figure is the best of the rounds, in processor time.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

PARSE = """
import json, sys
for path in sys.argv[1:]:
    with open(path) as lines:
        for line in lines:
            json.loads(line)
"""
MAX_RATIO, MAX_GROWTH, MAX_MEGABYTES = 3, 12, 1000
TRANSCRIPT = "The answer follows from the premises. " * 260


def write_attempts(path: Path, shape: str, attempts: int, pass_rate: float) -> None:
    dice = random.Random(path.name)
    order = list(range(attempts))
    dice.shuffle(order)
    with path.open("w") as lines:
        for index in order:
            passed = dice.random() < pass_rate
            row: dict[str, object] = {"task_id": f"task-{index if shape == 'one each' else index // 8}"}
            if shape == "one each":
                row["passed"] = passed
            elif shape == "eight each":
                row |= {"attempt": index % 8 + 1, "reward": float(passed)}
            elif shape == "shaped":
                row |= {
                    "reward": round(passed + dice.random(), 6),
                    "prompt": f"What is {index // 8} squared?",
                }
            else:
                row |= {"reward": float(passed), "completion": TRANSCRIPT}
            lines.write(json.dumps(row) + "\n")


def run(*arguments: object) -> tuple[float, float]:
    """Processor seconds and peak megabytes."""
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{arguments} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def measure(shape: str, attempts: int, rounds: int) -> tuple[float, float, float]:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, "before.jsonl"), Path(folder, "after.jsonl")]
        for path, pass_rate in zip(files, (0.5, 0.55), strict=True):
            write_attempts(path, shape, attempts, pass_rate)
        runs = [(run("-c", PARSE, *files), run("-m", "rlverdict", "compare", *files)) for _ in range(rounds)]
    parse_s, compare_s = min(theirs[0] for theirs, _ in runs), min(ours[0] for _, ours in runs)
    megabytes = max(ours[1] for _, ours in runs)
    print(
        f"{shape:12}{attempts:>11,}{parse_s:9.2f}{compare_s:11.2f}{compare_s / parse_s:7.1f}{megabytes:9.0f}"
    )
    return parse_s, compare_s, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attempts", type=int, default=1_000_000, help="in each file")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    # An installed package has its bytecode cached.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print(f"{'tasks':12}{'attempts':>11}{'json, s':>9}{'compare, s':>11}{'ratio':>7}{'peak MB':>9}")
    measure("one each", 100, arguments.rounds)
    measure("transcripts", arguments.attempts // 20, arguments.rounds)
    misses = []
    for shape in ("one each", "eight each", "shaped"):
        _, tenth_s, _ = measure(shape, arguments.attempts // 10, arguments.rounds)
        parse_s, compare_s, megabytes = measure(shape, arguments.attempts, arguments.rounds)
        limits = {
            "times the parsing": (compare_s / parse_s, MAX_RATIO),
            "times the time of a tenth": (compare_s / tenth_s, MAX_GROWTH),
            "MB": (megabytes, MAX_MEGABYTES),
        }
        misses += [
            f"{shape}: {got:.1f} {unit}, over {most}" for unit, (got, most) in limits.items() if got > most
        ]
    sys.exit("\n".join(misses) or None)


if __name__ == "__main__":
    main()
