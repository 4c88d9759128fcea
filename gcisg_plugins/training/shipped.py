"""The configs that come with the package, by bare name."""

from difflib import get_close_matches
from pathlib import Path

from gcisg_plugins.errors import ConfigError

_PACKAGE = Path(__file__).parents[1]
# A wheel holds them inside the package; a checkout, beside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def shipped_configs() -> dict[str, Path]:
    paths = sorted([*CONFIGS.glob("*/[!_]*.yaml"), *CONFIGS.glob("*/[!_]*.py")])
    return {path.stem: path for path in paths}


def find_config(name: str | Path) -> Path:
    """A file of that name if there is one, else the shipped config, with or without its suffix."""
    path, shipped = Path(name).expanduser(), shipped_configs()
    if path.is_file():
        return path.absolute()
    if path.stem in shipped and str(name) in (path.stem, shipped[path.stem].name):
        return shipped[path.stem]
    nearest = get_close_matches(path.stem, shipped, cutoff=0)
    raise ConfigError(
        f"{name} is neither a file nor a shipped config; the nearest are {', '.join(nearest)}."
    )
