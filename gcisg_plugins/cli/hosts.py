"""Hand a run to the host of its task. Only that host is imported."""

import logging
import sys
import warnings
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from gcisg_plugins.data import Task
from gcisg_plugins.errors import UserError
from gcisg_plugins.training.runs import Run, Scores

if TYPE_CHECKING:
    from gcisg_plugins.training.trained import TrainedModel


def host_of(task: Task) -> ModuleType:
    """The module with the task's `prepare` and `load`."""
    if not sys.warnoptions:
        warnings.simplefilter("ignore")  # the hosts' deprecations are not the user's to fix
    # iopath logs a traceback about its own telemetry, which is switched off.
    for name in ("detectron2", "fvcore", "iopath"):
        logging.getLogger(name).addHandler(logging.NullHandler())
    host = import_module(f"gcisg_plugins.{task}.job")
    from gcisg_plugins.training.hardware import keep_freed_memory

    keep_freed_memory()
    return host


def load_model(folder: Path) -> "TrainedModel":
    run = Run.open(folder)
    run.checkpoint  # noqa: B018 - raises before the slow import if there is none
    return host_of(run.task).load(run)


def score_run(folder: Path, data: Path | None) -> dict[str, Scores]:
    sets = [str(data.absolute())] if data else Run.open(folder).val
    if not sets:
        raise UserError(f"{folder} was trained without --val; give --data.")
    model = load_model(folder)
    return {each: model.evaluate(each) for each in sets}
