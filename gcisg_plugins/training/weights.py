"""Find and read weights and checkpoints. No file that is read here can run code."""

import pickle
import types
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gcisg_plugins.errors import DivergenceError, WeightsError
from gcisg_plugins.training.files import replaced_atomically

HUB = "hf://"
_DATA_ONLY = {
    "collections": {"OrderedDict", "Counter", "defaultdict"},
    "torch": {"Size"},
    "torch._utils": {"_rebuild_tensor_v2", "_rebuild_parameter"},
    "numpy": {"ndarray", "dtype"},
    "numpy.core.multiarray": {"_reconstruct", "scalar"},
    "numpy._core.multiarray": {"_reconstruct", "scalar"},
    "numpy.core.numeric": {"_frombuffer"},
    "numpy._core.numeric": {"_frombuffer"},
    "_codecs": {"encode"},
    "builtins": {"set", "bytes"},
    "__builtin__": {"set", "bytes"},
}


class Unread:
    """Stands in for the log history that MMEngine pickles into its checkpoints."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


class _DataUnpickler(pickle.Unpickler):
    # torch's own weights_only refuses the hosts' files, and can be escaped before torch 2.6.
    def find_class(self, module: str, name: str) -> Any:
        if name in _DATA_ONLY.get(module, ()):
            return super().find_class(module, name)
        if module == "mmengine.logging.history_buffer" or name == "getattr":
            return Unread
        raise pickle.UnpicklingError(f"it holds {module}.{name}, which could run code")


_data_pickle = types.ModuleType("data_pickle")
vars(_data_pickle).update(
    Unpickler=_DataUnpickler, load=lambda file, **options: _DataUnpickler(file, **options).load()
)


def local_file(source: str | Path) -> Path:
    """The file behind a path, or behind `hf://OWNER/MODEL[/FILE]`, which is downloaded once."""
    if not str(source).startswith(HUB):
        path = Path(source).expanduser()
        if not path.is_file():
            raise WeightsError(f"The weights file {source} does not exist.")
        return path
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    parts = str(source).removeprefix(HUB).split("/")
    repository, name = "/".join(parts[:2]), "/".join(parts[2:]) or "model.safetensors"
    try:
        cached = try_to_load_from_cache(repository, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, name))
    except Exception as error:  # the hub's errors share no narrower base
        raise WeightsError(
            f"{source} could not be downloaded ({type(error).__name__}); check the name, or give "
            "the path of a local weights file in its place."
        ) from error


def read_checkpoint(source: str | Path) -> dict[str, Any]:
    """Read a .safetensors, .pkl or torch file onto the CPU."""
    path = local_file(source)
    try:
        if path.suffix == ".safetensors":
            from safetensors.torch import load_file

            content = load_file(path)
        elif path.suffix == ".pkl":
            with path.open("rb") as file:
                content = _DataUnpickler(file, encoding="latin1").load()
        else:
            content = torch.load(path, "cpu", _data_pickle, weights_only=False)
        return {**content}
    except Exception as error:  # a damaged file can raise nearly anything
        cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
        raise WeightsError(f"{source} cannot be read as weights: {cause}.") from error


def tensors_in(checkpoint: Mapping[str, Any]) -> dict[str, Tensor]:
    """The model's tensors, wherever in the checkpoint they are."""
    for key in ("state_dict", "model", "blobs"):
        if isinstance(checkpoint.get(key), Mapping):
            return tensors_in(checkpoint[key])
    return {
        name: torch.as_tensor(value)
        for name, value in checkpoint.items()
        if isinstance(value, Tensor | np.ndarray)
    }


def under_prefix_of(state: Mapping[str, Tensor], landmark: str) -> dict[str, Tensor]:
    """The tensors beside the key that ends in `landmark`, less the prefix in front of it."""
    prefixes = [key.removesuffix(landmark) for key in state if f".{key}".endswith(f".{landmark}")]
    prefix = min(prefixes, key=len, default="")
    return {key[len(prefix) :]: value for key, value in state.items() if key.startswith(prefix)}


def require_loaded(source: str | Path, unloaded: Iterable[str], what: str) -> None:
    if names := [name for name in unloaded if not name.endswith("num_batches_tracked")]:
        raise WeightsError(
            f"{source} does not fit {what}: {len(names)} tensors are missing, left over or of "
            f"another shape, such as {names[0]}."
        )


def load_into(
    network: nn.Module,
    state: Mapping[str, Tensor],
    source: str | Path,
    except_under: tuple[str, ...] = (),
) -> None:
    """Load every tensor of `network` but those under the given prefixes, or raise."""
    own = network.state_dict()
    fitting = {
        key: value
        for key, value in state.items()
        if key in own and value.shape == own[key].shape and not key.startswith(except_under)
    }
    missing = network.load_state_dict(fitting, strict=False).missing_keys
    unloaded = [key for key in missing if not key.startswith(except_under)]
    require_loaded(source, unloaded, "the model")


def load_timm(network: nn.Module, source: str, except_under: tuple[str, ...] = ()) -> None:
    """Load pretrained weights into a timm model, whatever prefix the file's keys carry."""
    first_key = next(iter(network.state_dict()))
    state = under_prefix_of(tensors_in(read_checkpoint(source)), first_key)
    load_into(network, state, source, except_under)


def portable(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {key: value.cpu().contiguous() for key, value in state.items()}


def write_checkpoint(checkpoint: Mapping[str, Any], path: Path) -> None:
    """Write whole or not at all, and only weights that are worth resuming from."""
    for name, value in tensors_in(checkpoint).items():
        if value.is_floating_point() and not value.isfinite().all():
            raise DivergenceError(f"Training diverged: {name} is not finite; lower the rate.")
    with replaced_atomically(path) as file:
        try:
            torch.save(checkpoint, file)
        except RuntimeError as error:  # torch's writer hides the OSError of a full disk
            raise (error.__context__ or error) from None
