"""Parts of a model that only training needs, built at the first training step."""

from typing import Any

from torch import Tensor, nn


class DeferredParts(nn.Module):
    """Holds frozen networks and queues. They follow `.to()` and checkpoints, but never `train()`.

    A checkpoint is usually loaded before the parts exist. Its tensors wait here, and are saved
    again unchanged, until `add` builds the part that they belong to.
    """

    def __init__(self) -> None:
        super().__init__()
        self._waiting: dict[str, Tensor] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._modules

    def __getitem__(self, name: str) -> Any:
        return self._modules[name]

    def has_saved(self, name: str) -> bool:
        return any(key.startswith(f"{name}.") for key in self._waiting)

    def add(self, name: str, part: nn.Module) -> None:
        self.add_module(name, part)
        prefix = f"{name}."
        keys = [key for key in self._waiting if key.startswith(prefix)]
        if keys:
            part.load_state_dict({key[len(prefix) :]: self._waiting.pop(key) for key in keys})

    def train(self, mode: bool = True) -> "DeferredParts":
        return self

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        destination.update({prefix + key: value for key, value in self._waiting.items()})

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *_: Any) -> None:
        for key, value in state_dict.items():
            name = key.removeprefix(prefix)
            if key.startswith(prefix) and name.partition(".")[0] not in self:
                self._waiting[name] = value.detach().to("cpu", copy=True)
