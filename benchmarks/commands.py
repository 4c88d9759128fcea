"""Time each `gcisg` command as a user runs it, and print the table in docs/speed.md.

python benchmarks/commands.py [--tasks det seg cls] [--images 1000 10000]

The folders are generated scenes: `--images` to train on, and a hundredth as many to score.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gcisg_plugins.data import write_scenes

TASKS = {"det": "detection", "seg": "segmentation", "cls": "classification"}
SIZES = {"det": (384, 256), "seg": (384, 256), "cls": (128, 128)}


def timed(*arguments: object) -> str:
    """Seconds, and the peak of resident memory in GiB."""
    command, start = [sys.executable, "-m", "gcisg_plugins", *map(str, arguments)], time.time()
    with tempfile.TemporaryFile("w+") as log:
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=log, stderr=log).pid, 0)
        if status:
            log.seek(0)
            raise RuntimeError(log.read())
    return f"{time.time() - start:.0f} ({usage.ru_maxrss / 2**20:.1f})"


def row(name: str, count: int, home: Path) -> list[str]:
    source = write_scenes(home / "source", TASKS[name], "synthetic", count, 0, SIZES[name])
    real = write_scenes(home / "real", TASKS[name], "real", count // 100, 1, SIZES[name])
    run = home / "run"
    return [
        timed("check", source),
        timed("train", f"gcisg_{name}_small", "--source", source, "--out", run, "--steps", 2),
        timed("eval", run, "--data", real),
        timed("predict", run, real, "--out", home / "predictions"),
        timed("report", run, "--data", real, "--out", home / "report.html"),
        timed("export", run, "--out", home / ("model.pth" if name == "det" else "model.onnx")),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--images", nargs="+", type=int, default=[1000, 10_000])
    args = parser.parse_args()
    print("| task | images | check | train, 2 steps | eval | predict | report | export |")
    print(f"|---|{'--:|' * 7}")
    for name in args.tasks:
        for count in args.images:
            with tempfile.TemporaryDirectory() as home:
                cells = " | ".join(row(name, count, Path(home)))
            print(f"| {TASKS[name]} | {count:,} and {count // 100} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
