"""`gcisg export`: the host's stock files, or ONNX."""

import io
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from gcisg_plugins.cli.hosts import load_model
from gcisg_plugins.errors import UserError, require_host
from gcisg_plugins.training.files import replaced_atomically
from gcisg_plugins.training.runs import Run
from gcisg_plugins.training.trained import TrainedModel

_CONFIG_SUFFIXES = {"detection": ".yaml", "segmentation": ".py", "classification": ".json"}


class _Logits(nn.Module):
    def __init__(self, model: TrainedModel) -> None:
        super().__init__()
        self.network = model.network.to("cpu").requires_grad_(False)
        self._class_scores = model.class_scores

    def forward(self, images: Tensor) -> Tensor:
        return self._class_scores(images)


def _fixes_size(layer: nn.Module) -> bool:
    """Pooling to a grid, and transformers, are traced for one size; convolutions take any."""
    is_grid = isinstance(layer, nn.AdaptiveAvgPool2d) and layer.output_size not in (1, (1, 1))
    return is_grid or isinstance(layer, nn.LayerNorm)


def _export_onnx(model: TrainedModel, path: Path, image_size: tuple[int, int]) -> None:
    require_host("onnx")
    import onnx

    example = model.prepare(np.zeros((*image_size[::-1], 3), np.uint8)).cpu().contiguous()
    axes = {0: "batch"}
    if model.run.task == "segmentation" and not any(map(_fixes_size, model.network.modules())):
        axes |= {2: "height", 3: "width"}
    traced = io.BytesIO()
    torch.onnx.export(
        _Logits(model).eval(),
        (example,),
        traced,  # type: ignore[arg-type]
        input_names=["images"],
        output_names=["logits"],
        dynamic_axes={"images": axes, "logits": axes},
        opset_version=17,
        **({"dynamo": False} if torch.__version__ >= "2.5" else {}),  # type: ignore[arg-type]
    )
    graph = onnx.load_from_string(traced.getvalue())
    facts = {"classes": model.run.classes, **asdict(model.pixel_format)}
    onnx.helper.set_model_props(graph, {key: json.dumps(value) for key, value in facts.items()})
    with replaced_atomically(path) as file:
        file.write(graph.SerializeToString())


def export_run(folder: Path, out: Path, image_size: tuple[int, int]) -> list[Path]:
    run = Run.open(folder)
    if out.suffix not in (".pth", ".pt", ".onnx"):
        raise UserError(f"{out} must end in .pth, for the host's own format, or in .onnx.")
    if out.suffix == ".onnx" and run.task == "detection":
        raise UserError(f"{folder} is a detector; export it as .pth, for Detectron2's own tools.")
    config = out.with_suffix(_CONFIG_SUFFIXES[run.task])
    for path in (out,) if out.suffix == ".onnx" else (out, config):
        if path.exists():
            raise UserError(f"{path} exists; remove it, or choose another --out.")
    model = load_model(folder)
    if out.suffix != ".onnx":
        return model.export(out)
    _export_onnx(model, out, image_size)
    return [out]
