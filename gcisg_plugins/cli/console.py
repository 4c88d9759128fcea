"""What the commands print. Names from the user's files stay plain text."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from gcisg_plugins.data import CheckReport

_MEANINGS = {"AP": "AP (IoU 0.50:0.95)", "APs": "AP small", "APm": "AP medium", "APl": "AP large"}


@contextmanager
def results_to_stdout() -> Iterator[TextIO]:
    """Send what the frameworks print to stderr, and yield the real stdout."""
    stdout = sys.stdout
    with redirect_stdout(sys.stderr):
        yield stdout


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


def _table(rows: Iterable[tuple[str, str]]) -> str:
    rows = [(_printable(name), value) for name, value in rows]
    width = max((len(name) for name, _ in rows), default=0)
    return "".join(f"  {name:<{width}}  {value:>8}\n" for name, value in rows)


def show_scores(folder: str, scores: Mapping[str, Any], file: TextIO) -> None:
    def row(name: str, value: float | None) -> tuple[str, str]:
        return name, "-" if value is None else f"{value:.1f}"

    overall = [row(_MEANINGS.get(k, k), v) for k, v in scores.items() if k != "per_class"]
    print(f"{_printable(folder)}\n{_table(overall)}", end="", file=file)
    if per_class := scores.get("per_class"):
        print(f"by class\n{_table(row(*pair) for pair in per_class.items())}", end="", file=file)


def show_check(report: "CheckReport") -> None:
    facts = report.to_dict()
    print(f"{_printable(str(report.root))}: {facts['images']:,} images")
    print(f"task: {report.task}\nlayout: {report.layout}")
    if report.counts:
        unit = {"detection": "boxes", "segmentation": "pixels"}.get(report.task, "images")
        rows = ((name, f"{count:,}") for name, count in report.counts.items())
        print(f"{unit} by class\n{_table(rows)}", end="")
    print(f"problems: {len(report.problems) or 'none'}")
    for problem in report.problems:
        print(f"  {_printable(str(problem))}")
