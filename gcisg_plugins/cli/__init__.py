"""The `gcisg` command."""

import sys


def main() -> None:
    from gcisg_plugins.cli.commands import app
    from gcisg_plugins.errors import UserError

    try:
        app()
    except Exception as error:
        # MMEngine's registries wrap what a constructor raises.
        cause: BaseException | None = error
        while cause is not None and not isinstance(cause, UserError | OSError):
            cause = cause.__cause__ or cause.__context__
        if cause is None:
            raise
        sys.exit(f"Error: {cause}")
