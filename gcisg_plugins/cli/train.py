"""`gcisg train`: check the request and the data, then let the host train."""

import fcntl
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from gcisg_plugins.cli.hosts import host_of, score_run
from gcisg_plugins.data import Dataset, Task, list_images, parse_classes, read_dataset
from gcisg_plugins.errors import DataError, UserError
from gcisg_plugins.training.files import write_json
from gcisg_plugins.training.runs import RECORD, Run, Scores, installed_versions, last_checkpoint
from gcisg_plugins.training.shipped import CONFIGS, find_config


@dataclass
class Request:
    config: str
    out: Path
    source: Path | None
    target: Path | None
    val: list[Path]
    classes: list[str]
    ignore: list[int]
    seed: int | None


def _task_of(config: Path) -> Task | None:
    """None for a user's own MMEngine config, whose task is that of the data."""
    if config.suffix in (".yaml", ".yml"):
        return "detection"
    tasks: tuple[Task, ...] = ("segmentation", "classification")
    return next((task for task in tasks if config.parent == CONFIGS / task), None)


def _absolute(path: Path) -> str:
    return os.path.abspath(path.expanduser())  # noqa: PTH100 - resolve() would follow links


def _new_run(request: Request, config: Path) -> tuple[Run, Dataset]:
    if request.source is None:
        raise UserError("A new run needs --source, the folder of labelled images.")
    spec, root = parse_classes(request.classes), _absolute(request.source)
    source = read_dataset(root, "train", _task_of(config), spec, request.ignore)
    run = Run(
        Path(_absolute(request.out)),
        source.task,
        config.stem if CONFIGS in config.parents else str(config),
        root,
        source.layout,
        classes=source.classes,
        aliases={name: aliases for name, *aliases in spec if aliases},
        ignore=request.ignore,
        seed=request.seed or 0,
    )
    return run, source


def _stored_run(request: Request, config: Path) -> tuple[Run, Dataset]:
    """Folders may have moved; what shapes the model may not change."""
    run, spec = Run.open(request.out), parse_classes(request.classes)
    differences = {
        "config": config.stem not in (Path(run.config).stem, run.config_file.stem),
        "--seed": request.seed not in (None, run.seed),
        "--class": spec and spec != run.class_spec,
        "--ignore": request.ignore and set(request.ignore) != set(run.ignore),
    }
    if differing := [name for name, differs in differences.items() if differs]:
        raise UserError(f"{request.out} was started with another {differing[0]}; see its {RECORD}.")
    run.source = _absolute(request.source) if request.source else run.source
    return run, read_dataset(run.source, "train", run.task, run.class_spec, run.ignore)


def _check_other_sets(run: Run) -> None:
    """Find a bad validation or target folder now, not after the last step."""
    for folder in run.val:
        print(read_dataset(folder, "val", run.task, run.class_spec, run.ignore).summary())
    if run.target:
        print(f"{run.target}: {len(list_images(run.target, 'train')):,} unlabelled images")


def _parse_settings(settings: Sequence[str]) -> dict[str, str]:
    if malformed := [each for each in settings if "=" not in each]:
        raise UserError(f"{malformed[0]} is not of the form KEY=VALUE.")
    return dict(each.split("=", 1) for each in settings)


@contextmanager
def _owning(folder: Path, is_new: bool) -> Iterator[None]:
    """Lock the folder. A new run that fails before its first step leaves it as it was."""
    existed = folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"Another process is training in {folder}.") from None
        for partial in folder.glob(".*.partial"):
            partial.unlink()
        before = set(folder.iterdir())
        try:
            yield
        except Exception:
            curves = folder / "losses.jsonl"
            if is_new and not (curves.is_file() and curves.stat().st_size):
                for path in set(folder.iterdir()) - before:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
                if not existed:
                    folder.rmdir()
            raise
    finally:
        os.close(handle)


def train_run(
    request: Request, steps: int | None, settings: Sequence[str], resume: bool
) -> dict[str, Scores]:
    """Train, and return the last checkpoint's scores by validation folder."""
    config, overrides, out = find_config(request.config), _parse_settings(settings), request.out
    is_new = not (out / RECORD).is_file()
    if not is_new and not resume:
        raise UserError(f"{out} already holds a run; add --resume, or choose another --out.")
    if is_new and out.exists() and any(not path.name.startswith(".") for path in out.iterdir()):
        raise UserError(f"{out} is not empty and holds no run; choose another --out.")
    run, source = _new_run(request, config) if is_new else _stored_run(request, config)
    if not is_new and steps is not None and steps < run.steps:
        raise UserError(f"{out} is set to {run.steps} steps; --resume cannot shorten it.")
    print(source.summary())
    if len(source.classes) < 2 and source.task != "detection":
        raise DataError(
            f"{source.root} has one class, {source.classes[0]}; {source.task} needs two."
        )
    run.target = _absolute(request.target) if request.target else run.target
    run.val = [_absolute(folder) for folder in request.val] or run.val
    run.versions = installed_versions()
    _check_other_sets(run)

    with _owning(run.folder, is_new):
        if is_new:
            run.save()  # first, so that --resume recognises the folder after any kill
        if run.config_file.is_file():
            config = run.config_file
        train = host_of(run.task).prepare(run, config, source, steps, overrides)
        run.save()
        run.scores_file.unlink(missing_ok=True)
        train()
        scores = score_run(run.folder, None) if run.val else {}
        write_json(run.scores_file, scores)
    print(f"The last checkpoint is {last_checkpoint(run.folder)}.", file=sys.stderr)
    return scores
