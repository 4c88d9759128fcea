"""`gcisg export`: the host's stock files, or ONNX."""

from pathlib import Path

from gcisg_plugins.cli.hosts import load_model
from gcisg_plugins.errors import UserError, require_host
from gcisg_plugins.training.runs import Run

_CONFIG_SUFFIXES = {"detection": ".yaml", "segmentation": ".py", "classification": ".json"}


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
    require_host("onnx")
    require_host("onnxruntime")
    from gcisg_plugins.training.onnx_export import export_onnx

    export_onnx(model, out, image_size)
    return [out]
