"""Write a segmentor or classifier as ONNX, and only if onnxruntime then gives the same logits."""

import io
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from gcisg_plugins.errors import UserError
from gcisg_plugins.training.files import replaced_atomically
from gcisg_plugins.training.trained import TrainedModel
from gcisg_plugins.training.windows import in_windows


class _Logits(nn.Module):
    def __init__(self, model: TrainedModel) -> None:
        super().__init__()
        self.network = model.network.to("cpu").requires_grad_(False)
        self._class_scores, self._windows = model.class_scores, model.windows

    def forward(self, images: Tensor) -> Tensor:
        if self._windows:
            return in_windows(self._class_scores, images, *self._windows)
        return self._class_scores(images)


class _GridPool(nn.Module):
    """Adaptive average pooling as two products: ONNX pools only to grids that divide the map."""

    def __init__(self, cells: int | tuple[int, int]) -> None:
        super().__init__()
        self.cells = (cells, cells) if isinstance(cells, int) else cells

    def forward(self, maps: Tensor) -> Tensor:
        for cells in self.cells:
            length = int(maps.shape[2])
            shares = torch.zeros(length, cells)
            for cell in range(cells):
                start, end = cell * length // cells, -(-(cell + 1) * length // cells)
                shares[start:end, cell] = 1 / (end - start)
            maps = maps.transpose(2, 3) @ shares
        return maps


def _fix_to_size(network: nn.Module, size: tuple[int, ...]) -> bool:
    """Settle what depends on the input's size, and say whether anything does."""
    layers: list[Any] = list(network.modules())
    is_fixed = any(isinstance(layer, nn.LayerNorm) for layer in layers)
    for layer in layers:
        for name, child in layer.named_children():
            if isinstance(child, nn.AdaptiveAvgPool2d) and child.output_size not in (1, (1, 1)):
                setattr(layer, name, _GridPool(child.output_size))  # type: ignore[arg-type]
                is_fixed = True
        if getattr(layer, "dynamic_img_size", False):  # ONNX lacks timm's antialiased resampling
            layer.set_input_size(size)
            layer.dynamic_img_size, layer.patch_embed.flatten = False, True
    return is_fixed


def export_onnx(model: TrainedModel, path: Path, image_size: tuple[int, int]) -> None:
    """Changes `model`, which is of no use afterwards."""
    noise = np.random.default_rng(0).integers(256, size=(*image_size[::-1], 3), dtype=np.uint8)
    example, logits = model.prepare(noise).cpu().contiguous(), _Logits(model).eval()
    expected = logits(example).numpy()
    size = tuple(example.shape[2:])
    if model.windows:
        size = tuple(map(min, size, model.windows[0]))
    is_fixed = _fix_to_size(logits, size) or expected.ndim == 2 or model.windows is not None
    axes = {0: "batch"} if is_fixed else {0: "batch", 2: "height", 3: "width"}
    traced = io.BytesIO()
    options: dict[str, Any] = {"dynamo": False} if torch.__version__ >= "2.5" else {}
    try:
        torch.onnx.export(
            logits,
            (example,),
            traced,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=["logits"],
            dynamic_axes={"images": axes, "logits": axes},
            opset_version=17,
            **options,
        )
    except RuntimeError as error:
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise UserError(f"{model.run.folder} has no ONNX form ({cause}); export .pth.") from error
    graph = onnx.load_from_string(traced.getvalue())
    facts = {"classes": model.run.classes, **asdict(model.pixel_format)}
    onnx.helper.set_model_props(graph, {key: json.dumps(value) for key, value in facts.items()})
    content = graph.SerializeToString()
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    (found,) = session.run(None, {"images": example.numpy()})
    if not np.allclose(found, expected, atol=1e-3 * max(1, np.abs(expected).max())):
        raise UserError(f"{model.run.folder} predicts otherwise as ONNX; export .pth.")
    with replaced_atomically(path) as file:
        file.write(content)
