"""The unit of work."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from string import Formatter
from typing import Any

from ddno_lightning.errors import InputError, require


@dataclass(frozen=True)
class Job:
    """One sample to produce for one prompt.

    Attributes:
        prompt: What the backbone continues, or the reward reads.
        fields: The row's other columns, such as `topic`.
        occurrence: How many identical rows came before this one.
        sample: Which of the row's samples this is.
        index: The job's number: its place in the input, unless a finished job of its folder has that one.
        source: Where the row came from, for error messages.
    """

    prompt: str
    fields: dict[str, Any] = field(default_factory=dict)
    occurrence: int = 0
    sample: int = 0
    index: int = 0
    source: str = "the prompt"

    @property
    def values(self) -> dict[str, Any]:
        """The fields, with the prompt among them."""
        return {**self.fields, "prompt": self.prompt}

    def key(self, seed: int) -> int:
        """The root of all this job's randomness. It ignores the job's place in the file."""
        identity = json.dumps([seed, self.prompt, self.fields, self.occurrence, self.sample], sort_keys=True)
        return int.from_bytes(hashlib.blake2b(identity.encode(), digest_size=8).digest(), signed=True)

    @property
    def identity(self) -> int:
        """What tells this job from every other, in any run."""
        return self.key(0)

    @property
    def row_key(self) -> int:
        """The same for all jobs with this prompt and these fields."""
        return Job(self.prompt, self.fields).key(0)

    def fill(self, template: str) -> str:
        """Put the prompt and the fields into a template such as `About {topic}.`"""
        return template.format_map(self.values)

    def require_fields(self, names: Iterable[str], reader: str) -> None:
        for name in names:
            value = self.values.get(name)
            present = value is not None and str(value).strip() != ""
            require(present, f"{self.source} has no '{name}' field, which {reader} needs.")


def template_fields(template: str) -> list[str]:
    """The fields that a template such as `About {topic}.` reads."""
    try:
        names = [name for _, name, _, _ in Formatter().parse(template) if name is not None]
    except ValueError as error:
        raise InputError(f"The template {template!r} is malformed: {error}.") from error
    require(
        all(name and not name.isdigit() and not set(name) & set(".[") for name in names),
        f"Each pair of braces in the template {template!r} must hold the name of a field.",
    )
    return names
