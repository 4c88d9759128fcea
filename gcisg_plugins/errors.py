"""Errors that the user can put right. The `gcisg` command prints them without a traceback."""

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
    "onnx": "pip install onnx",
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
