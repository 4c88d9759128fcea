"""The `gcisg` command."""

from gcisg_plugins.cli.commands import app
from gcisg_plugins.errors import without_traceback


def main() -> None:
    with without_traceback():
        app()
