"""What the segmentor and the classifier both check and know."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mmengine.logging import MessageHub
from mmengine.model import is_model_wrapper
from torch import nn

from gcisg_plugins.errors import ConfigError, WeightsError
from gcisg_plugins.methods import da_layers
from gcisg_plugins.training.progress import require_finite
from gcisg_plugins.training.recipe import Recipe


def unwrapped(model: Any) -> Any:
    return model.module if is_model_wrapper(model) else model


def training_progress() -> float:
    hub = MessageHub.get_current_instance()
    return hub.get_info("iter", 0) / (hub.get_info("max_iters") or 1)


def finite_logged_losses(step: int) -> dict[str, float]:
    """The last step's losses, which MMEngine has taken off the GPU. It trains on after a NaN."""
    hub = MessageHub.get_current_instance()
    logged = {name.removeprefix("train/"): log for name, log in hub.log_scalars.items()}
    # Sorted, because the log's own order depends on the step that a run was resumed at.
    losses = {name: logged[name].current() for name in sorted(logged) if "loss_" in name}
    require_finite(losses, step)
    return losses


class RecipeModel(nn.Module):
    """Mixed into a host model, ahead of it, that trains by a `Recipe`."""

    method_name: str | None = None
    requires_da_layers = False
    recipe: Recipe

    def adopt(self, recipe: Recipe, norm_key: str) -> None:
        """Call last in the constructor: MMEngine's EMAHook pairs buffers by their order."""
        self.recipe = recipe
        self.to(memory_format=recipe.layout)  # type: ignore[call-overload]
        layers = da_layers(self)
        if self.requires_da_layers and not layers:
            raise ConfigError(
                f"{type(self).__name__} has no DA-layer; set model.{norm_key} to dict(type='DA')."
            )
        for layer in layers.values():
            layer.alpha.requires_grad = True  # requires_grad=False is meant for the affine
        self._da_layer_names = list(layers)
        self._is_checked = False

    def unlabelled_dataset(self, folder: str, source: dict[str, Any]) -> dict[str, Any]:
        """The config of a dataset of `folder`'s images, treated as `source` treats its own."""
        raise NotImplementedError

    @contextmanager
    def checked_step(self, target_rows: int) -> Iterator[None]:
        """Turn the host's silent failures, and its obscure ones, into the setting to change."""
        if self._is_checked:
            finite_logged_losses(MessageHub.get_current_instance().get_info("iter", 0))
        elif self.training:
            self._check_da_layers()
            if not target_rows and self.recipe.needs_target(self):
                raise ConfigError(
                    "This config learns from real images; give --target, or set "
                    "train_cfg=dict(type='TargetStreamLoop', target=FOLDER)."
                )
            self._is_checked = True
        try:
            yield
        except ValueError as error:
            if "more than 1 value per channel" not in str(error):
                raise
            raise ConfigError(
                "A BatchNorm after global pooling needs two images per process; set "
                "train_dataloader.batch_size to 2 or more."
            ) from error

    def _check_da_layers(self) -> None:
        layers = da_layers(self)
        for name in self._da_layer_names:
            if name not in layers:
                raise ConfigError(
                    f"The DA-layer {name} was replaced by a SyncBN; remove sync_bn from the "
                    "config, and use norm_cfg=dict(type='DA', synchronise=True)."
                )
            if not layers[name].training:
                raise ConfigError(
                    f"The DA-layer {name} is held in evaluation mode; set norm_eval=False and "
                    "frozen_stages=-1."
                )

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        # MMEngine only warns when nothing fits, and then scores random weights.
        if not any(prefix + key in state_dict for key in self.state_dict()):
            raise WeightsError(
                f"No tensor of the checkpoint fits {type(self).__name__}; its keys are like "
                f"{next(iter(state_dict), 'none')}, not like {next(iter(self.state_dict()))}."
            )
        super()._load_from_state_dict(state_dict, prefix, *args)
