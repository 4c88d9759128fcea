"""What a released version stored still opens, whole."""

from pathlib import Path

import pytest

from gcisg_plugins.training.runs import Run
from tests.bench import gcisg, weights_of
from tests.stored.hollow import filled

STORED = sorted(path.parent for path in Path(__file__).parent.glob("format*/*/run.json"))


@pytest.mark.parametrize("stored", STORED, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_released_run_scores_and_trains_on(bench, tmp_path, stored):
    method, kind, _ = stored.name.split("_")
    run, real = filled(stored, tmp_path / "run"), bench.scenes(kind, "real")
    before = weights_of(run)
    data = ["--source", bench.scenes(kind, "synthetic"), *["--target", real] * (method == "adapt")]
    gcisg("train", stored.name, "--out", run, "--resume", "--steps", 4, "--val", real, *data)
    after = weights_of(run)
    assert Run.open(run).steps == 4 and str(real) in Run.open(run).scores_file.read_text()
    assert after.keys() == before.keys()
    kernels = [key for key, value in before.items() if value.ndim == 4]
    assert all((after[key] - before[key]).abs().median() < 2e-3 for key in kernels)
