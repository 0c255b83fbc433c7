"""Finding configuration files by path or by packaged name."""

from collections.abc import Sequence
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path

from ddno_lightning.errors import InputError


def packaged_recipes() -> dict[str, Path]:
    """Names such as `topic` and `methods/best_of_n`, with their files."""
    root = Path(str(files("ddno_lightning.configs")))
    listed = [path for path in sorted(root.rglob("*.yaml")) if not path.parent.with_suffix(".yaml").exists()]
    return {path.relative_to(root).with_suffix("").as_posix(): path for path in listed}


def find_recipe(name: str | Path) -> Path:
    """The file at that path, or else the packaged recipe of that name."""
    if Path(name).is_file():
        return Path(name)
    packaged = packaged_recipes()
    path = packaged.get(str(name).removesuffix(".yaml"))
    if path is None:
        close = "".join(f" Did you mean {each}?" for each in get_close_matches(str(name), packaged, 1))
        raise InputError(f"--config {name} is neither a file nor a recipe.{close} `ddno --help` lists the recipes.")
    return path


def resolve_recipes(arguments: Sequence[str]) -> tuple[list[str], list[Path]]:
    """The arguments with a path after each `--config`, and those paths.

    A recipe may tune a method: when `methods/smc` is laid over `topic.yaml`, `topic/smc.yaml` follows it.
    """
    resolved: list[str] = []
    recipes: list[Path] = []
    for argument in arguments:
        if argument.startswith("--config="):
            resolved.append("--config")
            argument = argument.removeprefix("--config=")
        if resolved and resolved[-1] in ("--config", "-c"):
            recipes.append(find_recipe(argument))
            tuned = recipes[0].with_suffix("") / recipes[-1].name
            argument = str(recipes[-1])
            if recipes[-1].parent.name == "methods" and tuned.is_file():
                resolved += [argument, "--config"]
                argument = str(tuned)
        resolved.append(argument)
    return resolved, recipes
