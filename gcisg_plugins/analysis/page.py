"""Lay a comparison out as one HTML page that loads nothing else."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from gcisg_plugins.analysis.charts import histogram_chart, line_chart, run_style
from gcisg_plugins.analysis.comparison import Comparison, Findings
from gcisg_plugins.analysis.measures import MATCH_UNITS
from gcisg_plugins.analysis.stability import LEAST_SCORE
from gcisg_plugins.data import class_palette

_KERNELS = {"linear": "linear", "rbf": "RBF"}
_PER_CLASS = {"classification": "Accuracy", "segmentation": "IoU", "detection": "AP"}
_SCORE_NAMES = {
    "APs": "AP small",
    "APm": "AP medium",
    "APl": "AP large",
    "aAcc": "pixel accuracy",
    "mean_class_accuracy": "mean class accuracy",
}


@dataclass
class Row:
    """One number, or None, for each run."""

    name: str
    values: list[float | None]
    digits: int = 1

    @property
    def best(self) -> float | None:
        known = {value for value in self.values if value is not None}
        return max(known) if len(known) > 1 else None


def _keys(mappings: Iterable[Mapping[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for each in mappings for key in each))


def _score_tables(runs: Sequence[Findings]) -> dict[str, tuple[list[Row], list[Row]]]:
    """The overall rows and the per-class rows, by scored folder."""
    tables = {}
    for folder in _keys(found.scores for found in runs):
        scores = [found.scores.get(folder, {}) for found in runs]
        classes = [each.get("per_class", {}) for each in scores]
        overall = [key for key in _keys(scores) if key != "per_class"]
        tables[folder] = (
            [
                Row(_SCORE_NAMES.get(key, key), [each.get(key) for each in scores])
                for key in overall
            ],
            [Row(key, [each.get(key) for each in classes]) for key in _keys(classes)],
        )
    return tables


def _cka_stages(runs: Sequence[Findings], kernel: str) -> list[dict[int, float | None]]:
    return [dict(enumerate(found.cka[kernel], 1)) if found.cka else {} for found in runs]


def _measure_rows(runs: Sequence[Findings], unit: str) -> list[Row]:
    rows = [
        Row("match rate, %", [found.match_rate for found in runs]),
        Row(f"{unit} compared", [found.match_count or None for found in runs], 0),
    ]
    for kernel, title in _KERNELS.items():
        stages = _cka_stages(runs, kernel)
        for stage in max(stages, key=len):
            values = [each.get(stage) for each in stages]
            rows.append(Row(f"{title} CKA, stage {stage}", values, 3))
    return rows


def _charts(runs: Sequence[Findings]) -> dict[str, dict[str, str]]:
    """By section, then by title."""
    losses = {
        name: line_chart([found.curves.get(name, ()) for found in runs], "step")
        for name in _keys(found.curves for found in runs)
    }
    similarity = {
        f"{title} CKA": line_chart([[*each.items()] for each in _cka_stages(runs, kernel)], "stage")
        for kernel, title in _KERNELS.items()
        if any(found.cka for found in runs)
    }
    alphas = [list(enumerate(found.alpha.values(), 1)) for found in runs]
    alpha = {"α by depth": line_chart(alphas, "DA-layer", (0.48, 1.02))} if any(alphas) else {}
    histograms = {
        found.name: histogram_chart(found.histograms) for found in runs if found.histograms
    }
    return {"losses": losses, "cka": similarity, "alpha": alpha, "histograms": histograms}


def render_page(comparison: Comparison) -> str:
    runs, task = comparison.runs, comparison.task
    environment = Environment(
        loader=PackageLoader("gcisg_plugins.analysis", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    class_lists = list(dict.fromkeys(tuple(found.run.classes) for found in runs))
    return environment.get_template("report.html.j2").render(
        comparison=comparison,
        runs=runs,
        run_style=run_style,
        scores=_score_tables(runs),
        per_class=_PER_CLASS[task],
        measures=_measure_rows(runs, MATCH_UNITS[task]),
        unit=MATCH_UNITS[task],
        least_score=LEAST_SCORE,
        charts=_charts(runs),
        mask_classes=class_lists if task == "segmentation" else [],
        palette=class_palette(max(map(len, class_lists))).tolist(),
    )
