"""The `compile_backbone` switch, through each host."""

from functools import partial

import pytest
import torch
from torch.testing import assert_close

from tests.bench import weights_of

SWITCHES = {
    "det": "MODEL.COMPILE_BACKBONE=True",
    "seg": "model.compile_backbone=True",
    "cls": "model.compile_backbone=True",
}


@pytest.mark.skipif(torch.__version__ < "2.6", reason="older compilers break at any Python state")
@pytest.mark.parametrize("kind", SWITCHES)
def test_student_guide_and_teacher_compile_whole_and_change_nothing(
    bench, tmp_path, monkeypatch, kind
):
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph

    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend, fullgraph=True))
    config, scored = f"gcisg_{kind}_small", ["--val", bench.scenes(kind, "real")]
    # With frozen norms, teacher and guide would share one graph.
    live_norms = ["model.backbone.norm_eval=False"] * (kind == "seg")
    run = bench.train(config, tmp_path / "run", *scored, *live_norms, SWITCHES[kind], steps=3)
    assert len(graphs) == 3
    plain = bench.train(config, tmp_path / "plain", *live_norms, steps=3)
    assert_close(weights_of(run), weights_of(plain))
