"""Tell the user how training goes, keep its loss curves, and stop it if it diverges."""

import json
import math
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from statistics import fmean
from typing import Any, SupportsFloat, TypeVar

from gcisg_plugins.errors import DivergenceError
from gcisg_plugins.training.files import write_text

Item = TypeVar("Item")
_POINTS = 100
_SECONDS_BETWEEN_LINES = 10


def require_finite(losses: Mapping[str, SupportsFloat], step: int) -> None:
    if broken := [name for name, value in losses.items() if not math.isfinite(value)]:
        raise DivergenceError(
            f"Training diverged at step {step}: {', '.join(broken)} stopped being finite; "
            "lower the learning rate or that loss's weight."
        )


class Progress:
    def __init__(self, curves_file: Path, steps_done: int, steps: int) -> None:
        self._curves_file, self._steps = curves_file, steps
        self._recent: dict[str, list[float]] = defaultdict(list)
        self._shown_step, self._shown_time = steps_done, time.monotonic()
        self._first_step = steps_done + 1
        # A stopped run logged past its last checkpoint, and may have left half a line.
        lines = curves_file.read_text().split("\n")[:-1] if curves_file.is_file() else []
        kept = [line for line in lines if json.loads(line)["step"] <= steps_done]
        write_text(curves_file, "".join(f"{line}\n" for line in kept))

    def after_step(self, step: int, losses: Mapping[str, float]) -> None:
        for name, value in losses.items():
            self._recent[name].append(value)
        means = {name: fmean(values) for name, values in self._recent.items()}
        now = time.monotonic()
        if now - self._shown_time > _SECONDS_BETWEEN_LINES or step in (
            self._first_step,
            self._steps,
        ):
            pace = (now - self._shown_time) / (step - self._shown_step)
            left = timedelta(seconds=round(pace * (self._steps - step)))
            terms = "  ".join(f"{name} {value:.3f}" for name, value in means.items())
            line = f"step {step}/{self._steps}  {pace:.2f} s/step  {left} left  {terms}"
            print(line, file=sys.stderr, flush=True)
            self._shown_step, self._shown_time = step, now
        if step % max(1, self._steps // _POINTS) == 0 or step == self._steps:
            with self._curves_file.open("a") as file:
                file.write(json.dumps({"step": step, **means}) + "\n")
            self._recent.clear()


def scored(dataset: Any) -> Iterator[Any]:
    """A set's samples, with what was skipped and how far scoring has got on stderr."""
    print(dataset.summary(), file=sys.stderr)
    return counted(dataset.samples, "scored")


def counted(items: Sequence[Item], verb: str) -> Iterator[Item]:
    shown = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - shown > _SECONDS_BETWEEN_LINES:
            print(f"{verb} {done}/{len(items)}", file=sys.stderr, flush=True)
            shown = time.monotonic()
        yield item
