"""A training loop that adds unlabelled target images to each batch, and resumes at once."""

from collections.abc import Iterator
from itertools import count, islice
from math import ceil
from typing import Any

from mmengine.dataset import InfiniteSampler
from mmengine.dist import get_rank, get_world_size
from mmengine.registry import LOOPS
from mmengine.runner import IterBasedTrainLoop, Runner
from torch.utils.data import DataLoader

from gcisg_plugins.errors import ConfigError
from gcisg_plugins.methods import da_layers
from gcisg_plugins.mm.model import RecipeModel, unwrapped
from gcisg_plugins.mm.optimiser import GroupedOptimWrapperConstructor
from gcisg_plugins.training.hardware import seed_step

Batch = dict[str, list[Any]]


def _endless(loader: DataLoader, first_step: int) -> Iterator[Batch]:
    sampler: Any = getattr(loader.batch_sampler, "sampler", loader.sampler)
    if isinstance(sampler, InfiniteSampler):
        skipped = first_step * getattr(loader.batch_sampler, "batch_size", 1)
        sampler.indices = islice(sampler.indices, skipped, None)
        return iter(loader)

    def epochs() -> Iterator[Batch]:
        for epoch in count(ceil(first_step / len(loader))):
            if hasattr(sampler, "set_epoch"):
                sampler.set_epoch(epoch)
            yield from loader

    return epochs()


class _Batches:
    """Takes the place of the host's iterator, which loads every past batch again on resume."""

    def __init__(self, loaders: list[DataLoader], seed: int, first_step: int) -> None:
        seed_step(seed, first_step, get_rank())
        self._streams = [_endless(loader, first_step) for loader in loaders]
        self._seed, self._first_step, self._step = seed, first_step, 0

    def skip_iter(self, steps: int) -> None:  # OneDL skips by this; OpenMMLab calls next()
        self._step += steps

    def __next__(self) -> Batch | None:
        self._step += 1
        if self._step <= self._first_step:
            return None
        seed_step(self._seed, self._step - 1, get_rank())
        source, *others = (next(stream) for stream in self._streams)
        for target in others:
            source = {key: [*rows, *target.get(key, ())] for key, rows in source.items()}
        return source


@LOOPS.register_module()
class TargetStreamLoop(IterBasedTrainLoop):
    """An `IterBasedTrainLoop` whose batches are source rows, then target rows.

    Args:
        target: a folder of unlabelled real images, or None for source rows alone.
        target_batch_size: per process; by default the source's.
        epochs: passes over the source, used where `max_iters` is None.
    """

    def __init__(
        self,
        runner: Runner,
        dataloader: dict[str, Any],
        max_iters: int | None = None,
        target: str | None = None,
        target_batch_size: int | None = None,
        epochs: float = 1,
        **options: Any,
    ) -> None:
        super().__init__(runner, dataloader, max_iters or 1, **options)
        if max_iters is None:
            batch_size = dataloader["batch_size"] * get_world_size()
            self._max_iters = ceil(epochs * len(self.dataloader.dataset) / batch_size)
        self._loaders = [self.dataloader]
        model = unwrapped(runner.model)
        if target is not None:
            if not (isinstance(model, RecipeModel) and model.recipe.can_use_target(model)):
                raise ConfigError(
                    "This config has no use for a target; take an autodial_ or adapt_ one."
                )
            settings = {
                **dataloader,
                "dataset": model.unlabelled_dataset(target, dataloader["dataset"]),
                "batch_size": target_batch_size or dataloader["batch_size"],
                "sampler": {"type": "InfiniteSampler", "shuffle": True},
            }
            self._loaders.append(runner.build_dataloader(settings, seed=runner.seed + 1))
        if isinstance(runner.optim_wrapper, dict):  # built after the loop, so still a config
            runner.optim_wrapper.setdefault("constructor", GroupedOptimWrapperConstructor.__name__)

    def run(self) -> Any:
        alphas = {layer.alpha for layer in da_layers(self.runner.model).values()}
        for group in self.runner.optim_wrapper.optimizer.param_groups:
            if group.get("weight_decay") and alphas & set(group["params"]):
                raise ConfigError(
                    "Weight decay would pull alpha to 0.5; set optim_wrapper.paramwise_cfg."
                    "custom_keys.alpha to dict(decay_mult=0)."
                )
        self.dataloader_iterator = _Batches(self._loaders, self.runner.seed, self.iter)
        return super().run()
