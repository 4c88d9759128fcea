"""The package as users get it: a wheel, away from the checkout, with or without the hosts."""

import shutil
import zipfile

from tests.bench import ROOT, python


def test_a_wheel_trains_by_bare_name_without_detectron2_or_mmseg(bench, tmp_path):
    source = tmp_path / "source"
    for name in ("gcisg_plugins", "configs"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        assert any(name.endswith(".j2") for name in wheel.namelist())
    script = """
import sys
sys.modules.update(detectron2=None, mmseg=None, mmcv=None)
from gcisg_plugins.cli import main
from gcisg_plugins.training.shipped import CONFIGS
assert "site" in CONFIGS.parts
try:
    main()
except SystemExit as stop:
    print("exit:", stop.code)
"""
    for config, expected in [
        ("gcisg_cls_small", "exit: 0"),
        ("gcisg_det_small", "run: conda install -c conda-forge detectron2"),
        ("gcisg_seg_small", "run: pip install onedl-mmsegmentation"),
    ]:
        arguments = bench.arguments(config, tmp_path / config)
        assert expected in python("-c", script, *arguments, cwd=tmp_path, PYTHONPATH="site")


def test_the_core_imports_nothing_but_torch():
    others = ("detectron2", "mmengine", "timm", "scipy", "matplotlib", "typer", "yaml")
    script = f"import sys; sys.modules.update(dict.fromkeys({others}))\n"
    assert "GCISG" in python("-c", script + "from gcisg_plugins import GCISG; print(GCISG)")
