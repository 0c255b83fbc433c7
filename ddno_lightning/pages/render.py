"""Filling the templates."""

import base64
import io
import math
from functools import partial
from pathlib import Path

import jinja2
from PIL import Image

from ddno_lightning.backbones import Backbone
from ddno_lightning.results import decode
from ddno_lightning.storage.files import write_text

MAX_JOBS_SHOWN = 200


def write_page(path: Path, template: str, backbone: Backbone, **values: object) -> None:
    """Every value is escaped, so users' text stays text."""
    loader = jinja2.PackageLoader(__package__)
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"number": number, "png": _png, "decode": partial(decode, backbone)}
    write_text(path, environment.get_template(template).render(**values))


def number(value: float | None) -> str:
    if value is None or not math.isfinite(value):
        return "none"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _png(image: Image.Image) -> str:
    file = io.BytesIO()
    image.save(file, "png")
    return data_url(file.getvalue(), "image/png")
