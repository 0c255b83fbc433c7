"""What a GenEval prompt asks for (Ghosh et al., 2023), and whether some detections meet it."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from torch import Tensor

from ddno_lightning.errors import require
from ddno_lightning.jobs import Job

COLOURS = ("red", "orange", "yellow", "green", "blue", "purple", "pink", "brown", "black", "white")
# The axis of each relation, and its sign there.
_RELATIONS = {"left of": (0, -1), "right of": (0, 1), "above": (1, -1), "below": (1, 1)}
_LEAST_SCORE, _LEAST_SCORE_FOR_COUNTING = 0.3, 0.9
_MOST_OF_A_CLASS = 16
_OVERLAP_MARGIN = 0.1


class Detection(NamedTuple):
    """An object, with its box as left, top, right and bottom, and perhaps a (height, width) mask."""

    name: str
    score: float
    box: Sequence[float]
    mask: Tensor | None = None


def check_job(job: Job) -> None:
    """Refuse a row that is no GenEval prompt."""
    job.require_fields(["tag", "include"], "GenEval")
    for key in ("include", "exclude"):
        clauses = job.fields.get(key, [])
        is_valid = isinstance(clauses, list) and all(map(_is_clause, clauses, range(len(clauses))))
        require(is_valid, f"{job.source}: '{key}' must be a list of GenEval clauses, each with a class and a count.")


def passes(fields: Mapping[str, Any], detections: Sequence[Detection], colour_of: Callable[[Detection], str]) -> bool:
    least = _LEAST_SCORE_FOR_COUNTING if fields["tag"] == "counting" else _LEAST_SCORE
    ranked = sorted((each for each in detections if each.score > least), key=lambda each: -each.score)

    def found(clause: Mapping[str, Any]) -> list[Detection]:
        return [each for each in ranked if each.name == clause["class"]][: min(clause["count"], _MOST_OF_A_CLASS)]

    def is_met(clause: Mapping[str, Any]) -> bool:
        objects = found(clause)
        if len(objects) < clause["count"]:
            return False
        if "position" in clause:
            relation, other = clause["position"]
            if not all(_is_placed(a.box, relation, b.box) for a in objects for b in found(fields["include"][other])):
                return False
        return "color" not in clause or all(colour_of(each) == clause["color"] for each in objects)

    is_excluded = any(len(found(clause)) == clause["count"] for clause in fields.get("exclude", []))
    return not is_excluded and all(map(is_met, fields["include"]))


def _is_placed(a: Sequence[float], relation: str, b: Sequence[float]) -> bool:
    """Whether the offset of a from b, less a margin for their sizes, points mostly that way."""
    offsets = [(a[axis] + a[axis + 2] - b[axis] - b[axis + 2]) / 2 for axis in (0, 1)]
    axis, sign = _RELATIONS[relation]
    clear = sign * offsets[axis] - _OVERLAP_MARGIN * (a[axis + 2] - a[axis] + b[axis + 2] - b[axis])
    return clear > math.hypot(*offsets) / 2


def _is_clause(clause: Any, index: int) -> bool:
    if not (isinstance(clause, dict) and isinstance(clause.get("class"), str) and isinstance(clause.get("count"), int)):
        return False
    places = [[relation, earlier] for relation in _RELATIONS for earlier in range(index)]
    return clause.get("color", COLOURS[0]) in COLOURS and ("position" not in clause or clause["position"] in places)
