"""Median time and peak tensor memory of steps that take turns, so that noise hits them alike."""

import gc
import time
from collections.abc import Callable
from itertools import accumulate
from statistics import median

import torch

Step = Callable[[], object]
Builder = Callable[[], Step]
Case = tuple[str, Builder, Builder]
_SECONDS = 3
_LEAST_ROUNDS = 5


def _build_and_warm(builder: Builder) -> Step:
    step = builder()
    step()
    step()
    return step


def _with_peak(builder: Builder, device: torch.device) -> tuple[Step, int]:
    """The peak counts everything that `builder` makes: weights, optimiser state, activations."""
    gc.collect()
    if device.type == "cuda":
        before = torch.cuda.memory_allocated()
        step = _build_and_warm(builder)  # cuDNN's trials would count as the peak
        torch.cuda.reset_peak_memory_stats()
        step()
        return step, torch.cuda.max_memory_allocated() - before
    with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as profile:
        step = _build_and_warm(builder)
    events = [each for each in profile.kineto_results.events() if each.name() == "[memory]"]
    return step, max(accumulate(e.nbytes() for e in sorted(events, key=lambda e: e.start_ns())))


def _seconds(step: Step, device: torch.device) -> float:
    repeats = 5 if device.type == "cuda" else 1  # lets the host run ahead, as in training
    start = time.perf_counter()
    for _ in range(repeats):
        step()
    if device.type == "cuda":
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / repeats


def compare(builders: list[Builder], device: torch.device) -> tuple[list[float], list[int]]:
    steps, peaks = zip(*(_with_peak(builder, device) for builder in builders), strict=True)
    rounds: list[list[float]] = []
    deadline = time.perf_counter() + (_SECONDS if device.type == "cpu" else 0.5)
    while len(rounds) < _LEAST_ROUNDS or time.perf_counter() < deadline:
        rounds.append([_seconds(step, device) for step in steps])
    return [median(times) for times in zip(*rounds, strict=True)], list(peaks)
