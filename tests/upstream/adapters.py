"""Our class for each tiny checkpoint."""

from ddno_lightning import backbones
from tests.upstream.inputs import LENGTH

DITS = ("duo", "udlm", "mdlm", "sedd", "bd3lm")
CLASSES = {"gidd": "GIDD", "llada": "LLaDA", "dream": "Dream", "fudoki": "FUDOKI", "diffusion_gemma": "DiffusionGemma"}
CLASSES |= dict.fromkeys(DITS, "DiT")


def settings(name, published):
    size = {"side": 2} if name == "fudoki" else {"length": LENGTH}
    return {"name": published[name], **size, **({"tokenizer": published["tokenizer"]} if name in DITS else {})}


def adapter(kind, published, /, **changes):
    return getattr(backbones, CLASSES[kind])(**settings(kind, published) | changes)
