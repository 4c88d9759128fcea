"""Errors that the user can put right. The `gcisg` command prints them without a traceback."""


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
