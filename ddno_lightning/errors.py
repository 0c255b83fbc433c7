"""The one error that users are expected to see."""

from importlib.util import find_spec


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


def require_extra(module: str, extra: str) -> None:
    """Check that a module of one of our extras is installed."""
    install = f'pip install ".[{extra}]"'
    require(find_spec(module) is not None, f"This needs {module}. In the ddno-lightning checkout, run: {install}")


def is_out_of_memory(error: BaseException) -> bool:
    """PyTorch has a class for it on a GPU, but only a message on a CPU."""
    is_named = isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
    return is_named or "DefaultCPUAllocator" in str(error)
