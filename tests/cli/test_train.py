"""What holds for every task: resuming, unread target labels, and safe run folders."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time

import pytest
import torch
from mmengine.config import Config
from torch.testing import assert_close

from gcisg_plugins.training.progress import Progress
from gcisg_plugins.training.runs import Run
from gcisg_plugins.training.weights import read_checkpoint
from tests.bench import gcisg, weights_of

KINDS = ["det", "seg", "cls"]
EVERYTHING = {
    "det": "MODEL.RESNETS.NORM=DA MODEL.AUTODIAL.ENTROPY_WEIGHT=0.1 MODEL.SELF_TRAINING.WEIGHT=1 "
    "MODEL.SELF_TRAINING.START=0.2 MODEL.SELF_TRAINING.THRESHOLD=0.1 SOLVER.CHECKPOINT_PERIOD=3",
    "seg": "model.backbone.frozen_stages=-1 model.backbone.norm_eval=False "
    "model.backbone.norm_cfg.type=DA",
    "cls": "model.norm_cfg.type=DA",
}
for kind in ("seg", "cls"):
    EVERYTHING[kind] += (
        " model.entropy_weight=0.1 model.self_training.weight=1 model.self_training.start=0.2"
        " model.self_training.threshold=0 model.self_training.balance=0.5"
        " default_hooks.checkpoint.interval=3"
    )


def trained_kernel(weights):
    """The name of a backbone kernel that no config freezes."""
    return next(
        name for name in weights if name.endswith((".layer4.0.conv1.weight", "res5.0.conv1.weight"))
    )


@pytest.mark.parametrize("kind", KINDS)
def test_an_interrupted_and_moved_run_ends_as_an_uninterrupted_one(
    bench, tmp_path, monkeypatch, kind
):
    config = f"gcisg_{kind}_small"
    extra = ["--target", bench.scenes(kind, "real"), *EVERYTHING[kind].split()]
    whole = bench.train(config, tmp_path / "whole", *extra, steps=6)

    def interrupt(self, step, losses, carry_on=Progress.after_step):
        carry_on(self, step, losses)
        if step == 4:
            raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(SystemExit):
        patched.setattr(Progress, "after_step", interrupt)
        bench.train(config, tmp_path / "stopped", *extra, steps=6)
    moved = (tmp_path / "stopped").rename(tmp_path / "moved")
    gcisg("train", config, "--out", moved, "--resume")

    assert_close(weights_of(moved), weights_of(whole), rtol=0, atol=0)
    curves = [(run / "losses.jsonl").read_text() for run in (moved, whole)]
    assert curves[0] == curves[1]
    terms = set(json.loads(curves[0].splitlines()[-1]))
    assert terms > {"loss_guidance", "loss_invariance", "loss_entropy", "loss_self_training"}
    assert any(value != 1 for key, value in weights_of(moved).items() if key.endswith(".alpha"))
    assert len(list(moved.glob("*.pth"))) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_a_finished_run_can_be_resumed_as_it_is_or_extended(bench, tmp_path, kind):
    config = f"gcisg_{kind}_small"
    run = shutil.copytree(bench.run(config), tmp_path / "run")
    before = weights_of(run)
    gcisg("train", config, "--out", run, "--resume")
    assert_close(weights_of(run), before, rtol=0, atol=0)
    gcisg("train", config, "--out", run, "--resume", "--steps", 4)
    first = trained_kernel(before)
    assert Run.open(run).steps == 4 and not torch.equal(weights_of(run)[first], before[first])


@pytest.mark.parametrize("kind", KINDS)
def test_target_labels_are_never_read(bench, tmp_path, kind):
    spoiled = shutil.copytree(bench.scenes(kind, "real"), tmp_path / "spoiled")
    if kind == "cls":
        for number, image in enumerate(sorted(spoiled.glob("*/*"))):
            (spoiled / f"class{number % 3}").mkdir(exist_ok=True)
            image.rename(spoiled / f"class{number % 3}" / image.name)
    for label in (*spoiled.rglob("*.json"), *spoiled.glob("masks/*")):
        label.write_text("spoiled")
    config = f"autodial_{kind}_small"
    run = bench.train(config, tmp_path / "run", "--target", spoiled, steps=3)
    assert_close(weights_of(run), weights_of(bench.run(config)), rtol=0, atol=0)


@pytest.mark.parametrize("kind", KINDS)
def test_the_validation_set_has_no_say_and_the_guide_never_moves(bench, tmp_path, kind):
    config = f"gcisg_{kind}_small"
    state = weights_of(bench.train(config, tmp_path / "run", steps=3))
    assert_close(state, weights_of(bench.run(config)), rtol=0, atol=0)
    guide = [value for key, value in state.items() if ".guide." in key and value.ndim]
    imagenet = torch.load(bench.imagenet_file)
    expected = [value for key, value in imagenet.items() if value.ndim and "fc." not in key]
    assert sorted(each.flatten()[:9].tolist() for each in guide) == sorted(
        each.flatten()[:9].tolist() for each in expected
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_run_records_itself_and_holds_only_data(bench, kind):
    run = Run.open(bench.run(f"gcisg_{kind}_small"))
    assert (run.format, run.seed, run.steps) == (1, 0, 3) and len(run.classes) > 1
    assert run.versions["torch"] and run.config_file.is_file()
    assert "optimizer" in torch.load(run.checkpoint, weights_only=True)
    (stored,) = json.loads(run.scores_file.read_text()).values()
    assert json.loads(gcisg("eval", run.folder, "--json")) == stored
    assert next(iter(stored)) == {"det": "AP50", "seg": "mIoU", "cls": "accuracy"}[kind]


@pytest.mark.parametrize("kind", KINDS)
def test_the_seed_changes_the_run(bench, tmp_path, kind):
    config = f"gcisg_{kind}_small"
    other = weights_of(bench.train(config, tmp_path / "run", "--seed", 1, steps=3))
    first = trained_kernel(other)
    assert not torch.equal(other[first], weights_of(bench.run(config))[first])


@pytest.mark.parametrize("kind", KINDS)
def test_bad_weights_stop_the_run_and_prefixed_ones_load_or_stop_it(bench, tmp_path, kind):
    key, config = "MODEL.WEIGHTS" if kind == "det" else "model.pretrained", f"baseline_{kind}_small"
    imagenet, out = torch.load(bench.imagenet_file), tmp_path / "run"
    torch.save({k: v for k, v in imagenet.items() if "layer3.1" not in k}, tmp_path / "part.pth")
    (tmp_path / "cut.pth").write_bytes(bench.imagenet_file.read_bytes()[:9999])
    for name in ("typo.pth", "part.pth", "cut.pth"):
        with pytest.raises(SystemExit, match=name):
            bench.train(config, out, f"{key}={tmp_path / name}")
        assert not out.exists()
    torch.save({f"encoder.{k}": v for k, v in imagenet.items()}, tmp_path / "prefixed.pth")
    if kind == "seg":
        with pytest.raises(SystemExit, match=r"prefixed\.pth does not fit"):
            bench.train(config, out, f"{key}={tmp_path / 'prefixed.pth'}")
    else:
        still = "SOLVER.BASE_LR=1e-9" if kind == "det" else "optim_wrapper.optimizer.lr=1e-9"
        state = weights_of(bench.train(config, out, f"{key}={tmp_path / 'prefixed.pth'}", still))
        stem = next(value for value in state.values() if value.shape == (64, 3, 7, 7))
        assert_close(stem, imagenet["conv1.weight"])


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("kind", KINDS)
def test_a_checkpoint_cannot_run_code(bench, tmp_path, kind):
    config = f"gcisg_{kind}_small"
    run = shutil.copytree(bench.run(config), tmp_path / "run")
    path = Run.open(run).checkpoint
    torch.save({"state_dict": {}, "extra": Payload(tmp_path / "ran")}, path)
    for command in (["eval", run], ["train", config, "--out", run, "--resume"]):
        with pytest.raises(SystemExit, match="could run code"):
            gcisg(*command)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kind", KINDS)
def test_divergence_names_the_loss(bench, tmp_path, kind):
    key = "MODEL.GCISG.GUIDANCE_WEIGHT" if kind == "det" else "model.method.guidance_weight"
    with pytest.raises(SystemExit, match="step 1: loss_guidance stopped being finite"):
        bench.train(f"gcisg_{kind}_small", tmp_path / "run", f"{key}=1e39")


@pytest.mark.parametrize("kind", KINDS)
def test_mistakes_get_one_sentence_and_leave_nothing_behind(bench, tmp_path, kind):
    out, other = tmp_path / "run", "det" if kind == "cls" else "cls"
    typo = "MODEL.GCISG.GIRD=2" if kind == "det" else "model.method.gird=2"
    for extra, message in [
        (["--source", tmp_path / "nowhere"], "nowhere"),
        (["--val", bench.scenes(other, "real")], f"{other}-real"),
        (["--target", bench.scenes(kind, "real")], "no use for a target"),
        (["--class", "unicorn"], "unicorn"),
        (["nonsense=1"], "no key nonsense"),
        ([typo], "GIRD|gird"),
        (["stray"], "KEY=VALUE"),
    ]:
        with pytest.raises(SystemExit, match=message) as stop:
            bench.train(f"gcisg_{kind}_small", out, *extra)
        assert "\n" not in stop.value.code and not out.exists()
    source = bench.scenes(kind, "synthetic")
    with pytest.raises(SystemExit, match="give --target"):
        gcisg("train", f"autodial_{kind}_small", "--source", source, "--out", out)
    with pytest.raises(SystemExit, match=f"nearest are gcisg_{kind}_small"):
        gcisg("train", f"gcisg_{kind}_smal", "--source", source, "--out", out)


def test_nothing_is_overwritten_unasked(bench, tmp_path):
    run = bench.run("gcisg_cls_small")
    (tmp_path / "thesis.txt").write_text("mine")
    for config, out, extra, message in [
        ("gcisg_cls_small", run, [], "already holds a run"),
        ("gcisg_cls_small", tmp_path, ["--resume"], "not empty"),
        ("csg_cls_small", run, ["--resume"], "another config"),
        ("gcisg_cls_small", run, ["--resume", "--seed", 5], "another --seed"),
        ("gcisg_cls_small", run, ["--resume"], "cannot shorten"),
    ]:
        with pytest.raises(SystemExit, match=message):
            bench.train(config, out, *extra)
    assert Run.open(run).steps == 3 and Run.open(run).scores_file.is_file()


def test_a_newer_format_asks_for_an_upgrade(bench, tmp_path):
    record = json.loads((bench.run("gcisg_cls_small") / "run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps({**record, "format": 2}))
    with pytest.raises(SystemExit, match="upgrade"):
        gcisg("eval", tmp_path)


@pytest.mark.parametrize("kind", ["det", "cls"])
def test_a_full_disk_keeps_the_last_checkpoint(bench, tmp_path, kind):
    config = f"gcisg_{kind}_small"
    run = shutil.copytree(bench.run(config), tmp_path / "run")
    before, limits = weights_of(run), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000_000, limits[1]))
    try:
        with pytest.raises(SystemExit, match=r"\.pth could not be written"):
            gcisg("train", config, "--out", run, "--resume", "--steps", 4)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_close(weights_of(run), before, rtol=0, atol=0)
    gcisg("train", config, "--out", run, "--resume")
    assert '"step": 4' in (run / "losses.jsonl").read_text()


def test_a_kill_in_the_middle_of_a_checkpoint_loses_nothing_whole(bench, tmp_path):
    run, interval = tmp_path / "run", "default_hooks.checkpoint.interval=1"
    arguments = bench.arguments("baseline_cls_small", run, interval, steps=9)
    with subprocess.Popen([sys.executable, "-m", "gcisg_plugins", *map(str, arguments)]) as process:
        while not ((run / "last_checkpoint").exists() and list(run.glob(".*.pth.partial"))):
            assert process.poll() is None
            time.sleep(0.002)
        process.send_signal(signal.SIGSTOP)
        with pytest.raises(SystemExit, match="Another process"):
            gcisg(*arguments, "--resume")
        process.kill()
    gcisg(*arguments, "--resume")
    assert read_checkpoint(Run.open(run).checkpoint)["meta"]["iter"] == 9
    assert not list(run.glob(".*.partial"))


def test_the_resnet_recipe_keeps_its_first_stage_and_the_pretrained_statistics(bench, tmp_path):
    pretrained = f"model.pretrained={bench.imagenet_file}"
    weights = weights_of(bench.train("strong_seg_r18", tmp_path / "run", pretrained))
    before = torch.load(bench.imagenet_file)
    for name in ("layer1.1.conv2.weight", "layer4.0.bn1.running_var"):
        assert weights[f"backbone.{name}"].equal(before[name])
    assert not weights["backbone.layer2.0.conv1.weight"].equal(before["layer2.0.conv1.weight"])


@pytest.mark.parametrize("kind", KINDS)
def test_the_dinov2_recipes_train_and_score(bench, tmp_path, kind):
    extra = ["--val", bench.scenes(kind, "real"), *["model.size=28"] * (kind == "cls")]
    run = bench.train(f"adapt_{kind}_small", tmp_path / "run", *extra, steps=4)
    assert "loss_self_training" in (run / "losses.jsonl").read_text()
    if kind == "seg":  # the command builds its own dataset, which must keep the config's options
        dataset = Config.fromfile(run / "config.py").train_dataloader.dataset
        assert (dataset.fill_gaps, dataset.rare_classes) == (8, 0.3)
    assert json.loads((run / "scores.json").read_text())
