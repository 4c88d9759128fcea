"""The accuracy benchmarks, and the rows of their tables."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Benchmark:
    synthetic: str
    real: str
    metrics: tuple[str, ...]
    has_splits: bool = False
    """Whether the real set has a training split to adapt to. If not, it is cut in half."""
    classes: tuple[str, ...] = ()
    ignore: tuple[int, ...] = ()


@dataclass(frozen=True)
class Row:
    benchmark: str
    name: str
    config: str
    settings: str = ""
    steps: int | None = None
    adapts: bool = False
    uses_real_labels: bool = False


BENCHMARKS = {
    "street-det": Benchmark(
        "street-det/synthetic",
        "street-det/real",
        ("AP50", "AP", "APs", "APm", "APl"),
        classes=("car=vehicle",),
    ),
    "street-seg": Benchmark(
        "street-seg/synthetic", "street-seg/real", ("mIoU",), True, ignore=(11,)
    ),
    "office31": Benchmark("office31/amazon", "office31/webcam", ("accuracy",)),
    "digits": Benchmark("svhn", "mnist", ("accuracy",), True),
}

ROWS: list[Row] = []
