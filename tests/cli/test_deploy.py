"""`predict`, `export` and `check`."""

import csv
import json
import shutil

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image
from pycocotools.coco import COCO
from torch.testing import assert_close

from gcisg_plugins.cli.hosts import load_model
from gcisg_plugins.data import list_images, load_image, read_detection
from tests.bench import HAS_DETECTRON2, gcisg, python

STOCK_LOADER = """
import json, sys, numpy as np, torch
sys.modules["gcisg_plugins"] = None  # importing it now raises
folder, *kinds = sys.argv[1:]
images = {kind: np.load(f"{folder}/{kind}.npy") for kind in kinds}

found = {}
if "det" in images:
    from detectron2.config import get_cfg
    from detectron2.engine import DefaultPredictor
    cfg = get_cfg()
    cfg.merge_from_file(f"{folder}/det.yaml")
    predictor = DefaultPredictor(cfg)
    predictor.model.load_state_dict(torch.load(f"{folder}/det.pth")["model"])
    found["det"] = predictor(images["det"][:, :, ::-1])["instances"].pred_boxes.tensor.cpu()

from mmseg.apis import inference_model, init_model
model = init_model(f"{folder}/seg.py", f"{folder}/seg.pth", device="cpu")
model.load_state_dict(torch.load(f"{folder}/seg.pth")["state_dict"])
mask = inference_model(model, images["seg"][:, :, ::-1].copy()).pred_sem_seg.data[0]

import timm
facts = json.load(open(f"{folder}/cls.json"))
model = timm.create_model(facts["architecture"], **facts["model_args"])
model.load_state_dict(torch.load(f"{folder}/cls.pth"))
pixels = (images["cls"] / 255 - facts["mean"]) / facts["std"]
scores = model.eval()(torch.tensor(pixels).permute(2, 0, 1)[None].float())[0].softmax(0)
torch.save({**found, "seg": mask.byte(), "cls": scores.detach()}, f"{folder}/stock.pt")
"""


def photo(bench, kind):
    return load_image(list_images(bench.scenes(kind, "real"), None)[0])


@pytest.mark.parametrize("method", ["gcisg", "autodial"])
def test_exports_predict_the_same_without_this_package(bench, tmp_path, method):
    expected = {}
    for kind in ("det", "seg", "cls") if HAS_DETECTRON2 else ("seg", "cls"):
        run = bench.run(f"{method}_{kind}_small")
        gcisg("export", run, "--out", tmp_path / f"{kind}.pth")
        image = photo(bench, kind)[:32, :32] if kind == "cls" else photo(bench, kind)
        np.save(tmp_path / kind, image)
        prediction = load_model(run).predict(image)
        expected[kind] = torch.tensor(getattr(prediction, "xyxy", prediction))
    python("-c", STOCK_LOADER, tmp_path, *expected, cwd=tmp_path)
    assert all(map(len, expected.values()))
    assert_close(torch.load(tmp_path / "stock.pt"), expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("config", ["autodial_seg_small", "autodial_cls_small"])
def test_onnx_equals_torch_at_other_sizes(bench, tmp_path, config):
    run, path = bench.run(config), tmp_path / "model.onnx"
    gcisg("export", run, "--out", path)
    model, session = load_model(run), onnxruntime.InferenceSession(path)
    inputs = torch.randn(3, 3, *((72, 104) if "seg" in config else (32, 32)))
    (logits,) = session.run(None, {"images": inputs.numpy()})
    assert_close(torch.tensor(logits), model.class_scores(inputs), atol=1e-3, rtol=1e-3)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == model.run.classes
    with pytest.raises(SystemExit, match="exists"):
        gcisg("export", run, "--out", path)


def test_onnx_slides_windows_as_the_host_does(bench, tmp_path):
    windows = ["model.test_cfg.crop_size=(42,56)", "model.test_cfg.stride=(21,28)"]
    run, path = bench.train("strong_seg_small", tmp_path / "run", *windows), tmp_path / "m.onnx"
    gcisg("export", run, "--out", path, "--size", 96, 64)
    model, inputs = load_model(run), torch.randn(2, 3, 70, 98)
    (logits,) = onnxruntime.InferenceSession(path).run(None, {"images": inputs.numpy()})
    with torch.no_grad():
        expected = model.network.inference(inputs, [{"ori_shape": (70, 98)}])
        assert not torch.allclose(expected, model.class_scores(inputs), atol=1e-2)
    assert_close(torch.tensor(logits), expected, atol=1e-3, rtol=1e-3)


@pytest.fixture
def photos(bench, tmp_path):
    folder = tmp_path / "photos"
    (folder / "day 2").mkdir(parents=True)
    for name in ("a.jpg", "a.png", "=1+1.png", "day 2/a.jpg"):
        Image.fromarray(photo(bench, "det")).save(folder / name)
    (folder / "broken.jpg").write_bytes(b"not a picture")
    return folder


def without_its_sources(run, tmp_path, bench):
    """A copy of a run whose data and ImageNet file are on another machine."""
    copy = shutil.copytree(run, tmp_path / "copy")
    for path in (*copy.glob("config.*"), copy / "run.json"):
        text = path.read_text().replace(str(bench.root), "/gone")
        path.write_text(text.replace(str(bench.imagenet_file), "/gone.pth"))
    return copy


@pytest.mark.parametrize("kind", ["det", "seg", "cls"])
def test_predict_needs_only_the_run_and_survives_a_bad_image(bench, tmp_path, photos, kind, capsys):
    run, out = (
        without_its_sources(bench.run(f"gcisg_{kind}_small"), tmp_path, bench),
        photos / "out",
    )
    for _ in range(2):  # the second pass must not take the first one's pictures for photos
        assert "4 images" in gcisg("predict", run, photos, "--out", out)
    assert "broken.jpg" in capsys.readouterr().err
    assert len(list(out.glob("overlays/**/*.jpg"))) == 4
    expected = load_model(run).predict(load_image(photos / "=1+1.png"))
    if kind == "det":
        coco = COCO(out / "predictions.json")
        (number,) = [key for key, each in coco.imgs.items() if each["file_name"] == "=1+1.png"]
        corners = [box["bbox"][:2] for box in coco.imgToAnns[number]]
        assert np.allclose(corners, expected.xyxy[:, :2], atol=0.01)
    elif kind == "seg":
        assert np.array_equal(Image.open(out / "masks/=1+1.png"), expected)
    else:
        with (out / "predictions.csv").open(encoding="utf-8-sig") as file:
            rows = {row["image"]: row for row in csv.DictReader(file)}
        assert float(rows["'=1+1.png"]["confidence"]) == pytest.approx(expected.max(), abs=1e-4)


def test_predict_never_writes_over_a_dataset(bench):
    folder = bench.scenes("seg", "real")
    with pytest.raises(SystemExit, match="choose another --out"):
        gcisg("predict", bench.run("gcisg_seg_small"), folder, "--out", folder)


def test_check_reports_in_json_and_exits_1_on_an_unusable_folder(bench, tmp_path):
    folder = bench.scenes("det", "synthetic")
    report = json.loads(gcisg("check", folder, "--json", "--sheet", tmp_path / "sheet.png"))
    boxes = sum(len(sample.objects) for sample in read_detection(folder, None).samples)
    assert (report["task"], report["images"]) == ("detection", 8)
    assert sum(report["counts"].values()) == boxes and (tmp_path / "sheet.png").is_file()
    assert "boxes by class" in gcisg("check", folder)
    (tmp_path / "empty").mkdir()
    with pytest.raises(SystemExit, match="1"):
        gcisg("check", tmp_path / "empty")


def test_help_and_check_import_no_framework(bench):
    script = (
        "import sys; from gcisg_plugins.cli.commands import app\n"
        f"for words in (['--help'], ['check', {str(bench.scenes('det', 'real'))!r}]):\n"
        "    app(words, standalone_mode=False)\n"
        "print('heavy:', {'torch', 'matplotlib', 'mmengine'} & set(sys.modules))"
    )
    assert "heavy: set()" in python("-c", script)


@pytest.mark.parametrize("kind", ["seg", "cls"])
def test_transformers_export_too(bench, tmp_path, kind):
    run = bench.train(
        f"strong_{kind}_small", tmp_path / "run", *["model.size=28"] * (kind == "cls")
    )
    gcisg("export", run, "--out", tmp_path / "model.pth")
    gcisg("export", run, "--out", tmp_path / "model.onnx", "--size", 96, 64)
    model = load_model(run)
    inputs = model.prepare(photo(bench, kind)).repeat(2, 1, 1, 1).contiguous()
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (logits,) = session.run(None, {"images": inputs.numpy()})
    assert_close(torch.tensor(logits), model.class_scores(inputs), atol=1e-3, rtol=1e-3)
