"""Run each model's own code, and write what it gives to `recorded/`. README.md has the way to run it."""

import json
import subprocess
import sys
from pathlib import Path

import torch

from tests.upstream import record_backbones as backbones
from tests.upstream import record_rewards as rewards
from tests.upstream import stand_ins

RECORDERS = {
    "gidd": ("dvruette/gidd-easydel", backbones.gidd),
    "duo": ("s-sahoo/duo", backbones.duo),
    "udlm": ("kuleshov-group/discrete-diffusion-guidance", backbones.udlm),
    "mdlm": ("kuleshov-group/mdlm", backbones.mdlm),
    "sedd": ("louaaron/Score-Entropy-Discrete-Diffusion", backbones.sedd),
    "bd3lm": ("kuleshov-group/bd3lms", backbones.bd3lm),
    "llada": ("ZHZisZZ/dllm", backbones.llada),
    "llada_sampler": ("ML-GSAI/LLaDA", backbones.llada_sampler),
    "dream": ("ZHZisZZ/dllm", backbones.dream),
    "fudoki": ("fudoki-hku/FUDOKI", backbones.fudoki),
    "qrm": ("allenai/reward-bench", rewards.qrm),
    "hps": ("tgxs002/HPSv2", rewards.hps),
    "nvila": ("NVlabs/VILA", rewards.nvila),
    "geneval": ("djghosh13/geneval", rewards.geneval),
}


def rounded(tensor):
    return json.loads(json.dumps(tensor.tolist()), parse_float=lambda text: float(f"{float(text):.7g}"))


@torch.no_grad()
def main(checkouts, *names):
    stand_ins.install()
    for name in names or RECORDERS:
        repository, recorder = RECORDERS[name]
        folder = Path(checkouts, repository.partition("/")[2])
        commit = subprocess.check_output(["git", "-C", folder, "rev-parse", "HEAD"], text=True).strip()
        record = {"repository": repository, "commit": commit, **recorder(folder)}
        lines = [f'  "{key}": {json.dumps(value, default=rounded)}' for key, value in record.items()]
        Path(__file__).with_name("recorded").joinpath(f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
