"""Run the GCISG supplement's ablations on any classification set. Run it again to resume.

python benchmarks/ablations.py SOURCE VAL OUT [--steps 300] [--seeds 1] [--jobs 1]
"""

import argparse
from pathlib import Path

from accuracy import run_all
from experiments import BENCHMARKS, Benchmark, ablations

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("source", "val", "out"):
        parser.add_argument(name, type=lambda text: Path(text).absolute())
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=1, help="runs at once; 0 only prints tables")
    args = parser.parse_args()
    BENCHMARKS["ablations"] = Benchmark(str(args.source), str(args.val), ("accuracy",), True)
    run_all(ablations("ablations", args.steps), Path(), args.out, args.seeds, args.jobs)
