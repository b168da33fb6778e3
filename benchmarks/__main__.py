"""Run ``python -m benchmarks [SUITE ...]`` to print the figures as Markdown, worst ratio first."""

import argparse
import importlib
import os
import subprocess
import sys
import traceback
from pathlib import Path

from benchmarks.measure import Measurement, Race, duration

SUITES = sorted(path.stem for path in (Path(__file__).parent / "suites").glob("*.py"))
VERDICTS = {True: "met", False: "**missed**", None: ""}


def print_table(header, rows):
    if rows:
        for cells in [header, ["---"] * len(header), *rows]:
            print("| " + " | ".join(cells) + " |")
        print(flush=True)


def race_cells(race):
    target = f"{race.target:.3g}x {VERDICTS[race.ratio >= race.target]}" if race.target else ""
    ratio = f"{race.ratio:,.0f}x" if race.ratio >= 100 else f"{race.ratio:.3g}x"
    times = [duration(race.seconds), race.peer, duration(race.peer_seconds)]
    return [race.work, *times, ratio, target, race.remark]


def print_races(races):
    print_table(
        ["Work", "tagmine", "Peer", "Peer's time", "Ratio", "Target", "Remark"],
        [race_cells(race) for race in sorted(races, key=lambda race: race.ratio)],
    )


def run_suite(name):
    suite = importlib.import_module(f"benchmarks.suites.{name}")
    print(f"### {suite.__doc__.strip()}\n")
    lines = []
    for line in suite.run():
        print(line, file=sys.stderr)
        lines.append(line)
    races = [line for line in lines if isinstance(line, Race)]
    print_races(races)
    print_table(
        ["Measure", "Value", "Target"],
        [
            [line.what, line.value, f"{line.target} {VERDICTS[line.met]}".strip()]
            for line in lines
            if isinstance(line, Measurement)
        ],
    )
    if rows := [line for line in lines if isinstance(line, dict)]:
        print_table(list(rows[0]), [list(row.values()) for row in rows])
    return races


def run_suites(names):
    """Run every suite that can run, and return the names of those that could not."""
    races, failed = [], []
    for name in names:
        try:
            races += run_suite(name)
        except Exception:  # a peer that is not installed must not cost the other suites
            traceback.print_exc()
            failed.append(name)
    behind = [race for race in races if race.ratio < (race.target or 1)]
    if behind and len(names) > 1:
        print("### Behind a target or, where there is none, behind the peer\n")
        print_races(behind)
    return failed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    # In-process races give each side one thread. This has to be set before numpy loads.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    chosen = parser.parse_args().suites or SUITES
    # Otherwise a service would compile in the background of its first measurements.
    subprocess.run([sys.executable, "-m", "tagmine_cli", "compile"], check=True)
    if failed_suites := run_suites(chosen):
        sys.exit(f"These suites did not finish: {', '.join(failed_suites)}.")
