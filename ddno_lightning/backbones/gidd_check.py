"""Check the adapter on the real `gidd-unif-3b`: `python -m ddno_lightning.backbones.gidd_check [NAME_OR_FOLDER]`."""

import sys

import torch
from torch import Tensor

from ddno_lightning.backbones.gidd import GIDD
from ddno_lightning.backbones.pretrained import Prefix
from ddno_lightning.errors import InputError

# From `notebooks/test_pytorch_inference.ipynb` in dvruette/gidd-easydel, at commit 6525e88, in bfloat16.
PUBLISHED = (-8.75, 4.03, -8.31, 0.0, 11.81, 10.31, 8.0, 3.56)
TOLERANCE = 0.3


@torch.no_grad()
def probe(backbone: GIDD) -> Tensor:
    """Logit i at position i, for the ids 0 to 7, of which the first four are the prompt. There is no tail."""
    prefix, network = Prefix.of([range(4)], backbone.device), backbone.network
    positions, visible = prefix.positions(4), prefix.visible(4)
    embeddings = network.embed_tokens(positions)
    clean, cache = network(embeddings[:, :4], positions[:, :4], prefix.mask)
    noisy, _ = network(embeddings[:, 4:], positions[:, 4:], visible, cache)
    return backbone.head(torch.cat([clean, noisy], dim=1))[0].diagonal().float().cpu()


def main(name: str = "dvruette/gidd-unif-3b") -> None:
    try:
        ours = probe(GIDD(name, tail=0).prepare("cuda" if torch.cuda.is_available() else "cpu", torch.bfloat16))
    except InputError as error:
        sys.exit(str(error))
    gap = float((ours - torch.tensor(PUBLISHED)).abs().max())
    print(f"Published: {list(PUBLISHED)}\nOurs:      {[round(each, 2) for each in ours.tolist()]}")
    if not gap <= TOLERANCE:
        sys.exit(f"The logits differ by up to {gap:.2f}, which is more than {TOLERANCE}.")
    print("They agree.")


if __name__ == "__main__":
    main(*sys.argv[1:2])
