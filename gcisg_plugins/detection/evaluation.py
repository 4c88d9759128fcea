"""COCO's scores on any set, from labels that are never cached."""

import io
import math
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from detectron2.data import MetadataCatalog
from detectron2.data.datasets import convert_to_coco_json
from detectron2.evaluation import COCOEvaluator

from gcisg_plugins.detection.datasets import ground_truth_json


class FreshCOCOEvaluator(COCOEvaluator):
    def __init__(self, name: str, output_dir: str | None = None) -> None:
        metadata = MetadataCatalog.get(name)
        if hasattr(metadata, "json_file"):
            super().__init__(name, output_dir=output_dir)
            return
        # The stock evaluator reuses *_coco_format.json after the labels have changed.
        with TemporaryDirectory() as folder:
            path = Path(folder, "labels.json")
            if metadata.get("from_folder"):
                path.write_text(ground_truth_json(name))
            else:
                convert_to_coco_json(name, str(path))
            metadata.json_file = str(path)
            try:
                super().__init__(name, output_dir=output_dir)
            finally:
                del metadata.json_file

    def evaluate(self, img_ids: list[int] | None = None) -> Any:
        with redirect_stdout(io.StringIO()):  # pycocotools prints every score a second time
            return super().evaluate(img_ids)

    def _derive_coco_results(
        self, coco_eval: Any, iou_type: str, class_names: list[str] | None = None
    ) -> dict[str, float]:
        results = super()._derive_coco_results(coco_eval, iou_type, class_names)
        # Detecting nothing scores 0; NaN is left to mean that there was nothing to detect.
        return results if coco_eval is not None else dict.fromkeys(results, 0.0)


def flat_scores(results: dict[str, dict[str, float]]) -> dict[str, Any]:
    """Box scores, AP50 first; mask scores as `mask_AP` and so on; class AP under `per_class`."""
    scores: dict[str, Any] = {"AP50": None}
    for kind, prefix in (("bbox", ""), ("segm", "mask_")):
        for name, value in results.get(kind, {}).items():
            score = None if math.isnan(value) else value
            if not name.startswith("AP-"):
                scores[prefix + name] = score
            elif not prefix:
                scores.setdefault("per_class", {})[name.removeprefix("AP-")] = score
    return scores
