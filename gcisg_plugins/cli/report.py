"""`gcisg report`: one page that compares runs, and its numbers as JSON beside it."""

import json
from collections.abc import Sequence
from pathlib import Path

from gcisg_plugins.analysis.comparison import FORMAT_KEY, Comparison, Options
from gcisg_plugins.analysis.page import render_page
from gcisg_plugins.cli.hosts import load_model
from gcisg_plugins.errors import UserError
from gcisg_plugins.training.files import write_json, write_text
from gcisg_plugins.training.runs import Run


def _holds_report(path: Path) -> bool:
    try:
        return FORMAT_KEY in json.loads(path.read_bytes())
    except (OSError, ValueError, TypeError):
        return False


def write_report(folders: Sequence[Path], out: Path, options: Options) -> list[Path]:
    """Return the page's path and the JSON's."""
    if out.suffix.lower() not in (".html", ".htm") or out.is_dir():
        raise UserError(f"--out is {out}, but must name an .html file.")
    numbers = out.with_suffix(".json")
    # The user never named this file; it could be a run's scores.json or a set's labels.
    if numbers.exists() and not _holds_report(numbers):
        raise UserError(f"{numbers} is not from `gcisg report`; choose another --out.")
    comparison = Comparison([Run.open(folder) for folder in folders], load_model, options)
    write_json(numbers, comparison.numbers())
    write_text(out, render_page(comparison))
    return [out, numbers]
