"""Errors that the user can put right. The `gcisg` command prints them without a traceback."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module


class UserError(ValueError):
    """A mistake in the input; the message names it and says what to change."""


class DataError(UserError):
    """A dataset, or one of its files, cannot be used."""


class ConfigError(UserError):
    """A setting cannot work."""


class WeightsError(UserError):
    """Weights are missing or do not fit the model."""


class DivergenceError(UserError):
    """A loss stopped being finite."""


class MissingHostError(UserError, ImportError):
    """A framework is not installed, or does not fit the packages beside it."""


_INSTALL = {
    "detectron2": "conda install -c conda-forge detectron2",
    "mmengine": "pip install onedl-mmengine",
    "mmseg": "pip install onedl-mmsegmentation onedl-mmcv onedl-mmengine",
    "onnx": "pip install onnx onnxruntime",
    "onnxruntime": "pip install onnxruntime",
}


def require_host(module: str) -> None:
    try:
        import_module(module)
    except (ImportError, AssertionError, AttributeError) as error:  # mmseg asserts its versions
        cause = str(error).partition("\n")[0].rstrip(". ")
        fix = _INSTALL[module.partition(".")[0]]
        if ".so" in cause and "cannot open shared object" in cause:  # OpenCV wants a desktop
            fix = "pip install --force-reinstall --no-deps opencv-python-headless"
        raise MissingHostError(f"{module} cannot be imported ({cause}); run: {fix}") from error


@contextmanager
def without_traceback() -> Iterator[None]:
    """End a script with one sentence if the user, or the disk, is at fault."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error  # the hosts wrap some errors in their own
        while cause is not None and not isinstance(cause, UserError | OSError):
            cause = cause.__cause__
        if cause is None:
            raise
        # A loader's worker puts its whole traceback in front of the message.
        message = str(cause).strip().splitlines()[-1]
        sys.exit(f"Error: {re.sub(r'^gcisg_plugins[.]errors[.][A-Za-z]+: ', '', message)}")
