"""Train the rows of docs/results.md and print its tables. Finished runs are kept; others resume.

python benchmarks/accuracy.py DATA OUT [--only REGEX] [--seeds 3] [--steps N] [--jobs 1]

DATA holds street-det, street-seg, office31, mnist and svhn, as docs/results.md describes.
"""

import argparse
import json
import os
import re
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean

from experiments import BENCHMARKS, ROWS, Benchmark, Row


def half(folder: Path, out: Path, parity: int) -> Path:
    """Link every other image, so that one half can be adapted to and the other scored."""
    home = out / "halves" / f"{folder.parent.name}-{folder.name}-{parity}"
    images = sorted(folder.rglob("*.jpg"))[parity::2]
    for image in images:
        link = home / image.relative_to(folder)
        link.parent.mkdir(parents=True, exist_ok=True)
        if not link.is_symlink():
            link.symlink_to(image)
    if (folder / "annotations.json").is_file():
        coco = json.loads((folder / "annotations.json").read_text())
        names = {image.name for image in images}
        coco["images"] = [each for each in coco["images"] if Path(each["file_name"]).name in names]
        kept = {each["id"] for each in coco["images"]}
        coco["annotations"] = [each for each in coco["annotations"] if each["image_id"] in kept]
        (home / "annotations.json").write_text(json.dumps(coco))
    return home


def real_sets(benchmark: Benchmark, data: Path, out: Path) -> list[tuple[Path, Path]]:
    """(unlabelled target, held-out set) for even and for odd seeds."""
    real = data / benchmark.real
    if benchmark.has_splits:
        return [(real, real)] * 2
    even, odd = half(real, out, 0), half(real, out, 1)
    return [(even, odd), (odd, even)]


def run_folder(out: Path, row: Row, seed: int) -> Path:
    return out / row.benchmark / f"{re.sub(r'[^a-z0-9.]+', '-', row.name.lower())}-{seed}"


def save_measures(folder: Path, images: Path) -> None:
    from gcisg_plugins.analysis import ImageSet, alpha_by_depth, label_free_measures
    from gcisg_plugins.cli.hosts import load_model

    model = load_model(folder)
    measures = label_free_measures(model, ImageSet.open(images).sample(24), seed=0)
    measures["alpha"] = list(alpha_by_depth(model.network).values())
    (folder / "measures.json").write_text(json.dumps(measures))


def train(
    benchmark: Benchmark, row: Row, seed: int, data: Path, out: Path, target: Path, held_out: Path
) -> None:
    from gcisg_plugins.cli.train import Request, train_run

    folder, start = run_folder(out, row, seed), time.time()
    # A run that has seen half of the real images is scored on the other half alone.
    val = [held_out] if row.adapts else list(dict.fromkeys([held_out, data / benchmark.real]))
    request = Request(
        row.config,
        folder,
        data / (benchmark.real if row.uses_real_labels else benchmark.synthetic),
        target if row.adapts else None,
        val,
        list(benchmark.classes),
        list(benchmark.ignore),
        seed,
    )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f"{folder.name}.log").open("a") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
        try:
            train_run(request, row.steps, row.settings.split(), resume=True)
            print(f"{time.time() - start:.0f} s", flush=True)
            save_measures(folder, val[-1])
        except Exception:
            traceback.print_exc()
            raise


def print_tables(rows: list[Row], out: Path, seeds: int) -> None:
    for name, benchmark in BENCHMARKS.items():
        headline, *others = benchmark.metrics
        columns = [headline, *others, *([] if benchmark.has_splits else [f"held-out {headline}"])]
        lines = []
        for row in (row for row in rows if row.benchmark == name):
            files = [run_folder(out, row, seed) / "scores.json" for seed in range(seeds)]
            runs = [list(json.loads(f.read_text()).values()) for f in files if f.is_file()]
            if not runs:
                continue
            cells = [_with_seeds([run[-1][headline] for run in runs])]
            cells += [f"{fmean(run[-1][metric] for run in runs):.1f}" for metric in others]
            if not benchmark.has_splits:
                held_out = _with_seeds([run[0][headline] for run in runs])
                cells = [*(["-"] * len(cells) if row.adapts else cells), held_out]
            lines.append(f"| {row.name} | {' | '.join(cells)} |")
        if lines:
            print(f"\n| {name} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
            print("\n".join(lines))


def _with_seeds(values: list[float]) -> str:
    return f"**{fmean(values):.1f}** ({', '.join(f'{value:.1f}' for value in values)})"


def print_correlations(rows: list[Row], out: Path, seeds: int) -> None:
    """Spearman's rho of each label-free measure with the real score, over a benchmark's runs."""
    from scipy.stats import spearmanr

    print("\n| runs | count | match rate | linear CKA, last stage |\n|---|--:|--:|--:|")
    for name in dict.fromkeys(row.benchmark for row in rows):
        points = []
        own = [row for row in rows if row.benchmark == name]
        for folder in (run_folder(out, row, seed) for row in own for seed in range(seeds)):
            if (folder / "measures.json").is_file():
                measures = json.loads((folder / "measures.json").read_text())
                scores = next(iter(json.loads((folder / "scores.json").read_text()).values()))
                if measures["cka"] and measures["match_rate"] is not None:
                    cka = measures["cka"]["linear"][-1]
                    points.append((next(iter(scores.values())), measures["match_rate"], cka))
        if len(points) > 3:
            _, match_rate, cka = spearmanr(points).statistic[0]
            print(f"| {name} | {len(points)} | {match_rate:.2f} | {cka:.2f} |")


def run_all(rows: list[Row], data: Path, out: Path, seeds: int, jobs: int) -> None:
    if jobs:
        sets = {row.benchmark: real_sets(BENCHMARKS[row.benchmark], data, out) for row in rows}
        with ProcessPoolExecutor(jobs, max_tasks_per_child=1) as pool:
            started = {}
            for seed, row in product(range(seeds), rows):
                folder, real = run_folder(out, row, seed), sets[row.benchmark][seed % 2]
                if not (folder / "measures.json").is_file():
                    benchmark = BENCHMARKS[row.benchmark]
                    started[folder] = pool.submit(train, benchmark, row, seed, data, out, *real)
            for folder, job in started.items():
                print(folder, job.exception() or "done", file=sys.stderr, flush=True)
    print_tables(rows, out, seeds)
    print_correlations(rows, out, seeds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).absolute())
    parser.add_argument("out", type=lambda text: Path(text).absolute())
    parser.add_argument("--only", default="", help="searched for in 'BENCHMARK/ROW'")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1, help="runs at once; 0 only prints tables")
    parser.add_argument("--steps", type=int, help="in place of each config's own")
    args = parser.parse_args()
    rows = [row for row in ROWS if re.search(args.only, f"{row.benchmark}/{row.name}")]
    rows = [replace(row, steps=args.steps) for row in rows]
    run_all(rows, args.data, args.out, args.seeds, args.jobs)


if __name__ == "__main__":
    main()
