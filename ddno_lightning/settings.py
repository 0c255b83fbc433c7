"""Which settings decide a job's result."""

from typing import Any

from jsonargparse import Namespace

# They change where and how the work is done, and the results only by rounding.
_HARMLESS = ("model.reward_device", "model.method.init_args.recompute")


def deciding(config: Namespace) -> dict[str, Any]:
    """By flag."""
    model = {f"model.{key}": value for key, value in vars(config.model.as_flat()).items() if key != "seed"}
    precision = {"32": "32-true", "None": "32-true", "bf16": "bf16-mixed"}.get(str(config.trainer.precision))
    settings = model | {
        "seed_everything": config.seed_everything,
        "trainer.precision": precision or config.trainer.precision,
    }
    return {key.replace(".init_args", ""): value for key, value in settings.items() if key not in _HARMLESS}


def differences(before: Namespace, now: Namespace) -> dict[str, str]:
    """Each flag that differs, with both its values in words. A different class comes before its settings."""
    old, new = deciding(before), deciding(now)
    keys = sorted(old | new, key=lambda key: (not key.endswith("class_path"), key))
    return {
        key: f"--{key} was {old.get(key)!r:.80}, and is now {new.get(key)!r:.80}"
        for key in keys
        if old.get(key) != new.get(key)
    }
