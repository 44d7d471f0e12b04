import argparse
import os
import platform
import sys
import tempfile
from pathlib import Path

from benchmarks import admission, history, local, operating, queued, submission, swim, warm, workflows

SUITES = {
    "submission": submission.compare,
    "history": history.compare,
    "local": local.compare,
    "admission": admission.compare,
    "swim": swim.compare,
    "warm": warm.small,
    "long": warm.long,
    "bursts": operating.bursts,
    "pace": operating.pace,
    "scale": operating.scale,
    "queued": queued.compare,
    "commands": queued.commands,
    "pipeline": lambda *given: workflows.small_file(*given, arguments.scaled and "arrivals" in chosen),
    "arrivals": lambda *given: workflows.arrivals(*given, arguments.scaled),
    "rows": lambda *given: workflows.large_file(*given, arguments.rows),
}

parser = argparse.ArgumentParser(prog="scripts/bench", description="Exits with 1 if a target is missed.")
parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; all by default")
parser.add_argument("--rounds", type=int, default=9, help="each figure is the median of this many")
parser.add_argument("--rows", type=int, default=10_000_000, help="in the file of the suite `rows`")
parser.add_argument(
    "--scaled",
    action="store_true",
    help="scale the baseline of `arrivals` from one pipeline a core; `pipeline`, if chosen too, shares it",
)
arguments = parser.parse_args()
chosen = arguments.suites or SUITES
if unknown := set(arguments.suites) - set(SUITES):
    parser.error(f"no such suite: {', '.join(unknown)}")

for name in [name for name in os.environ if name.startswith(("PORTFIRE_", "SPARK_", "HADOOP_"))]:
    del os.environ[name]
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"

print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
print("| Measured | Portfire | Baseline | Ratio | Target |\n|---|---|---|---|---|")
missed = False
for name in chosen:
    with tempfile.TemporaryDirectory() as folder:
        for comparison in SUITES[name](Path(folder), arguments.rounds):
            print(comparison, flush=True)
            missed |= comparison.missed
sys.exit(missed)
