"""The record of what a reader skipped, clipped or had to assume."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

MAX_NAMED_FILES = 100


@dataclass
class Problem:
    kind: str
    count: int = 0
    files: list[str] = field(default_factory=list)
    """The first few, relative to the dataset. An unreadable one has the cause after its name."""

    def __str__(self) -> str:
        if not self.files:
            return self.kind
        return f"{self.kind}: {self.count:,} ({abridged(self.files, 3)})"


class ProblemLog:
    """Groups problems by kind, in the order in which each kind first appears."""

    def __init__(self, root: Path) -> None:
        self._prefix = str(root / "x")[:-1]
        self._by_kind: dict[str, Problem] = {}

    def add(self, kind: str, file: Path | Exception | None = None) -> None:
        """Count one case. An exception stands for the file that its message names."""
        problem = self._by_kind.setdefault(kind, Problem(kind))
        problem.count += 1
        if file is not None and len(problem.files) < MAX_NAMED_FILES:
            name = str(file).removeprefix(self._prefix).rstrip(".")
            if name not in problem.files:
                problem.files.append(name)

    def __iter__(self) -> Iterator[Problem]:
        return iter(self._by_kind.values())

    def __str__(self) -> str:
        return "; ".join(map(str, self))


def abridged(items: Iterable[object], limit: int = 40) -> str:
    shown = [str(item) for item in islice(items, limit + 1)]
    return ", ".join(shown[:limit] + ["..."] * (len(shown) > limit))
