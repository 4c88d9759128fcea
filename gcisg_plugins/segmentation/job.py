"""`gcisg train` for segmentation."""

from collections.abc import Callable, Mapping
from pathlib import Path

from gcisg_plugins.data import SegmentationSet
from gcisg_plugins.errors import ConfigError
from gcisg_plugins.mm import job
from gcisg_plugins.segmentation.datasets import pipeline_of
from gcisg_plugins.segmentation.inference import TrainedSegmentor
from gcisg_plugins.training.runs import Run

load = TrainedSegmentor


def prepare(
    run: Run, config: Path, source: SegmentationSet, steps: int | None, settings: Mapping[str, str]
) -> Callable[[], None]:
    cfg = job.load_config(config, of_a_run=config == run.config_file)
    if not isinstance(cfg.get("model", {}).get("decode_head"), dict):
        raise ConfigError(f"{run.source} is for segmentation, but {config} is no EncoderDecoder.")
    if cfg.model.type == "EncoderDecoder":
        cfg.model.type = "StyledEncoderDecoder"  # the same, but it checks that its weights load
    cfg.custom_imports = {
        "imports": sorted(
            {"gcisg_plugins.segmentation", *cfg.get("custom_imports", {}).get("imports", ())}
        )
    }
    auxiliary = cfg.model.get("auxiliary_head") or []
    for head in (cfg.model.decode_head, *([auxiliary] if "type" in auxiliary else auxiliary)):
        head.num_classes = len(run.classes)

    folder = {"type": "FolderSegDataset", "classes": run.class_spec, "ignore": run.ignore}
    training = cfg.train_dataloader.dataset
    cfg.train_dataloader.dataset = {
        **(training if training.get("type") == folder["type"] else {}),
        **folder,
        "data_root": run.source,
        "split": "train",
        "pipeline": pipeline_of(training),
    }
    for stage in ("val", "test"):
        if loader := cfg.get(f"{stage}_dataloader"):
            roots = {f"val{number}": root for number, root in enumerate(run.val, 1)}
            data_root = roots if len(roots) > 1 else (*run.val, run.source)[0]
            pipeline = pipeline_of(loader.dataset)
            loader.dataset = {
                **folder,
                "data_root": data_root,
                "split": "val",
                "pipeline": pipeline,
            }
            cfg[f"{stage}_evaluator"] = {"type": "IoUBySet", "synthia": source.layout == "synthia"}
    if not (cfg.get("val_dataloader") or cfg.get("test_dataloader")):
        raise ConfigError(f"{config} needs a test_dataloader, whose pipeline predictions use.")
    return job.prepare(run, cfg, steps, settings)
