"""A run folder: what was asked for, and where its files are. Imports no framework."""

import json
from dataclasses import asdict, dataclass, field
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from gcisg_plugins import __version__
from gcisg_plugins.data import Task
from gcisg_plugins.errors import UserError
from gcisg_plugins.training.files import write_json

FORMAT = 1
RECORD = "run.json"
Scores = dict[str, Any]
_VERSIONED = ("torch", "torchvision", "timm", "detectron2", "mmsegmentation", "mmengine", "mmcv")


def installed_versions() -> dict[str, str]:
    names = [*_VERSIONED, *(f"onedl-{name}" for name in _VERSIONED if name.startswith("mm"))]
    found = {name: each.version for name in names for each in distributions(name=name)}
    return {"gcisg-plugins": __version__, **found}


def last_checkpoint(folder: Path) -> Path | None:
    """The checkpoint that the hosts' pointer file names, looked for where the folder is now."""
    pointer = folder / "last_checkpoint"
    return folder / Path(pointer.read_text("utf-8").strip()).name if pointer.is_file() else None


@dataclass
class Run:
    folder: Path
    task: Task
    config: str
    """The shipped name, or the file, that training started from."""
    source: str
    layout: str = ""
    target: str | None = None
    val: list[str] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    aliases: dict[str, list[str]] = field(default_factory=dict)
    ignore: list[int] = field(default_factory=list)
    seed: int = 0
    steps: int = 0
    versions: dict[str, str] = field(default_factory=dict)
    format: int = FORMAT

    @classmethod
    def open(cls, folder: Path | str) -> "Run":
        path = Path(folder).absolute() / RECORD
        if not path.is_file():
            raise UserError(f"{folder} is not a run of `gcisg train`: it has no {RECORD}.")
        try:
            record = json.loads(path.read_bytes())
            if record["format"] <= FORMAT:
                return cls(path.parent, **record)
        except (ValueError, TypeError, KeyError) as error:
            raise UserError(f"{path} is damaged: {error}.") from error
        raise UserError(f"{path} has format {record['format']}; upgrade gcisg-plugins to open it.")

    def save(self) -> None:
        record = asdict(self)
        del record["folder"]
        write_json(self.folder / RECORD, record)

    @property
    def class_spec(self) -> list[list[str]]:
        return [[name, *self.aliases.get(name, ())] for name in self.classes]

    @property
    def config_file(self) -> Path:
        return self.folder / ("config.yaml" if self.task == "detection" else "config.py")

    @property
    def checkpoint(self) -> Path:
        path = last_checkpoint(self.folder)
        if path is None:
            raise UserError(f"{self.folder} has no checkpoint yet; continue it with --resume.")
        return path

    @property
    def scores_file(self) -> Path:
        """Holds the last checkpoint's scores, by validation folder."""
        return self.folder / "scores.json"

    @property
    def curves_file(self) -> Path:
        """Holds one JSON object a line: `step`, and each loss's mean since the line before."""
        return self.folder / "losses.jsonl"
