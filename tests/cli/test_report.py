import json
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mmengine.logging import MMLogger
from typer.testing import CliRunner

from gcisg_plugins.analysis.comparison import distinct_names
from gcisg_plugins.cli.commands import app
from gcisg_plugins.data import list_images
from gcisg_plugins.errors import UserError
from gcisg_plugins.training.runs import Run
from tests.analysis.runs import TASKS, tiny_run

LABEL_FREE = {"measures", "losses", "predictions", "grad-cam"}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sections, self.links, self.text = set(), set(), [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sections |= {value for key, value in attrs if key == "id"}
        self.links += [value for key, value in attrs if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def run_of(tmp_path_factory):
    return lambda *run: tiny_run(tmp_path_factory.getbasetemp(), *run)


@pytest.fixture
def baseline(run_of):
    return run_of("classification", "baseline", "model.frozen_backbone=True")


@pytest.fixture
def report(tmp_path):
    def write(*arguments, out=tmp_path / "report.html"):
        command = ["report", *arguments, "--out", out, "--images", 3, "--examples", 2]
        result = CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return Page(out), json.loads(out.with_suffix(".json").read_text())

    return write


def copied(folder, to, **changes):
    run = Run.open(shutil.copytree(folder, to))
    vars(run).update(changes)
    run.save()
    return run


@pytest.mark.parametrize("task", TASKS)
def test_a_report_holds_every_part_and_loads_nothing(run_of, report, task):
    run = Run.open(run_of(task))
    page, numbers = report(run.folder)
    assert page.sections >= {"scores", "alpha", "histograms", *LABEL_FREE}
    assert all(link.startswith("data:image/") for link in page.links)
    assert task != "detection" or "AP small" in page.text
    (found,) = numbers["runs"]
    assert found["scores"] == json.loads(run.scores_file.read_text())
    assert list(found["histograms"]) == list(found["alpha"])
    first = next(iter(found["histograms"].values()))
    assert sum(first["source"][0]) / sum(first["target"][0]) == 8 / 6  # whole sets


def test_a_report_does_not_list_the_guides_tensors(run_of, report, caplog, monkeypatch):
    run = run_of("segmentation")
    monkeypatch.setattr(MMLogger.get_current_instance(), "handlers", [caplog.handler])
    caplog.clear()
    report(run)
    assert "conv1.weight" not in caplog.text


def test_names_stay_text_and_runs_stay_apart(baseline, report, tmp_path):
    name = "<script>$\\x_$ & 車"
    classes = [f"{name}{number}" for number, _ in enumerate(Run.open(baseline).classes)]
    runs = [copied(baseline, tmp_path / side / name, classes=classes).folder for side in "ab"]
    photos = tmp_path / "photos"
    photos.mkdir()
    shutil.copy(list_images(Run.open(baseline).val[0], None)[0], photos / '"><script>.png')
    (photos / "broken.png").write_text("no image")

    page, numbers = report(*runs, runs[0], "--data", photos)
    assert [found["name"] for found in numbers["runs"]] == [f"a/{name}", f"b/{name}"]
    assert "script" not in page.tags
    assert all(text in page.text for text in (f"b/{name}", '"><script>.png', "broken.png"))
    assert any(each in page.text for each in classes)
    assert page.sections == {"runs", "missing", *LABEL_FREE}


def test_labelled_data_is_scored_afresh(baseline, report):
    source = Run.open(baseline).source
    _, numbers = report(baseline, "--data", source)
    assert list(numbers["runs"][0]["scores"]) == [source]
    assert numbers["runs"][0]["cka"]["linear"] == pytest.approx([1] * 4)


@pytest.mark.parametrize("task", TASKS)
def test_a_run_without_its_weights_source_or_val_falls_back(run_of, report, tmp_path, task):
    gone = str(tmp_path / "gone")
    run = copied(run_of(task), tmp_path / "run", source=gone, val=[gone])
    config = run.config_file.read_text().replace("hf://timm/resnet18.tv_in1k", f"{gone}.pth")
    run.config_file.write_text(config)
    page, numbers = report(run.folder)
    assert numbers["real_images"] == run.target
    assert page.sections == {"runs", "missing", "scores", "alpha", *LABEL_FREE}
    assert "No CKA" in page.text and "No histograms" in page.text


def test_a_stopped_run_without_any_images_shows_its_curves(baseline, report, tmp_path):
    run = copied(baseline, tmp_path / "run", val=[])
    (run.folder / "last_checkpoint").unlink()
    run.scores_file.unlink()
    run.curves_file.write_text(run.curves_file.read_text() + '{"step": 3, "lo')
    page, numbers = report(run.folder)
    assert page.sections == {"runs", "missing", "losses"}
    assert [step for step, _ in numbers["runs"][0]["curves"]["loss_ce"]] == [1, 2]
    assert report(run.folder)[1] == numbers  # its own JSON may be replaced


def test_mistakes_are_explained(baseline, run_of, report, tmp_path):
    with pytest.raises(UserError, match="one report for each task"):
        report(baseline, run_of("detection"))
    with pytest.raises(UserError, match="not a run"):
        report(tmp_path)
    with pytest.raises(UserError, match="nowhere"):
        report(baseline, "--data", tmp_path / "nowhere")
    with pytest.raises(UserError, match="must name an"):
        report(baseline, out=tmp_path / "report.json")
    with pytest.raises(UserError, match="is not from"):
        report(baseline, out=baseline / "scores.html")


@given(st.sets(st.lists(st.sampled_from("ab"), min_size=1, max_size=4).map(tuple), min_size=1))
def test_different_folders_get_different_names(paths):
    folders = [Path("/", *parts) for parts in paths]
    names = distinct_names(folders)
    assert len(set(names)) == len(folders)
    assert all(str(folder).endswith(name) for folder, name in zip(folders, names, strict=True))
