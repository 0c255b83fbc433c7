"""The one error that users are expected to see."""


class InputError(ValueError):
    """Something the user gave cannot work. The message names the cause, so it needs no traceback."""


def require(condition: bool, message: str) -> None:
    """Raise `InputError(message)` unless `condition` holds."""
    if not condition:
        raise InputError(message)


def require_positive(**settings: float | None) -> None:
    """Check that each named setting is above zero, or unset."""
    for name, value in settings.items():
        require(value is None or value > 0, f"{name} must be above zero, but is {value}.")
