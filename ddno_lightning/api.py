"""The Python interface."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ddno_lightning.data import Prompts
from ddno_lightning.errors import require
from ddno_lightning.fit import FitCLI
from ddno_lightning.results import Result
from ddno_lightning.rewards import Function, Reward
from ddno_lightning.storage.folder import OutputFolder


def steer(
    config: str | Path | Sequence[str | Path] = (),
    prompts: Prompts | None = None,
    *,
    output: str | Path | None = None,
    seed: int | None = None,
    samples_per_prompt: int | None = None,
    batch_size: int | None = None,
    trainer: dict[str, Any] | None = None,
    **model: Any,
) -> list[Result]:
    """Do what `ddno fit` does, and return one result for each job, in input order.

    Args:
        config: A recipe's name or path, or several to lay over each other.
        prompts: A prompt file, or a list of prompts, each a text or a dict of fields. By default, the recipe's.
        output: A folder for the results and the report, which a later call resumes. By default, nothing is written.
        seed: The seed of all randomness.
        samples_per_prompt: How many independent jobs each prompt gets.
        batch_size: How many jobs run together.
        trainer: Arguments for Lightning's Trainer.
        **model: Any `--model` setting, such as `reward`, `backbone`, `method` or `iterations`. An object replaces
            the recipe's, and a dict changes its settings. A reward may be a plain function of the text or image.
            A new reward also drops the recipe's guide, which was chosen for another.

    Raises:
        InputError: If the input cannot work.
    """
    for role in ("reward", "guide"):
        if callable(model.get(role)) and not isinstance(model[role], Reward):
            require(not isinstance(model[role], type), f"{role} must be an object, not a class: add () to its name.")
            model[role] = Function(model[role])
    if "reward" in model and not isinstance(model["reward"], dict):
        model.setdefault("guide", None)
    given = {"seed_everything": seed, "data.samples_per_prompt": samples_per_prompt, "data.batch_size": batch_size}
    settings = {key: value for key, value in given.items() if value is not None}
    settings |= {f"model.{name}": value for name, value in model.items()}
    settings |= {f"trainer.{name}": value for name, value in (trainer or {}).items()}

    arguments = [f"--config={each}" for each in ([config] if isinstance(config, str | Path) else config)]
    objects: dict[str, Any] = {} if prompts is None else {"data.prompts": prompts}
    for key, value in settings.items():
        try:
            arguments.append(f"--{key}={value if isinstance(value, str) else json.dumps(value)}")
        except TypeError:
            objects[key] = value
    cli = FitCLI(arguments, objects)
    output = output or cli.config.output
    return cli.fit(None if output is None else OutputFolder(Path(output)))
