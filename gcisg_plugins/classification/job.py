"""`gcisg train` for classification."""

from collections.abc import Callable, Mapping
from pathlib import Path

from gcisg_plugins.classification.inference import TrainedClassifier
from gcisg_plugins.data import ClassificationSet
from gcisg_plugins.errors import ConfigError
from gcisg_plugins.mm import job
from gcisg_plugins.training.runs import Run

load = TrainedClassifier


def prepare(
    run: Run,
    config: Path,
    source: ClassificationSet,
    steps: int | None,
    settings: Mapping[str, str],
) -> Callable[[], None]:
    cfg = job.load_config(config, of_a_run=config == run.config_file)
    if not str(cfg.get("model", {}).get("type")).endswith("Classifier"):
        raise ConfigError(f"{run.source} is for classification, but {config} is no classifier.")
    job.override(cfg, {key: value for key, value in settings.items() if key == "model.size"})
    cfg.model.num_classes = len(run.classes)
    scored = (*run.val, run.source)[0]
    for stage, root in (("train", run.source), ("val", scored), ("test", scored)):
        if loader := cfg.get(f"{stage}_dataloader"):
            loader.dataset.update(data_root=root, classes=run.class_spec, size=cfg.model.size)
    return job.prepare(run, cfg, steps, settings)
