"""Models small enough to enumerate, and short ways to run them."""

import torch

from ddno_lightning import Backbone, Reward
from ddno_lightning.backbones import RandomTransformer, TransformerShape
from ddno_lightning.data import make_jobs
from ddno_lightning.methods import Batch, Budget, Task
from ddno_lightning.noise import seeded


def toy_backbone(vocab_size=7, length=5, process=None, sharpness=3.0, seed=0):
    """A random transformer whose predictions are peaked, and depend on the other positions."""
    shape = TransformerShape(vocab_size, length, width=16, layers=1, heads=2, mlp_width=16)
    backbone = RandomTransformer(shape, seed).prepare()
    backbone.network.head.weight.mul_(sharpness)
    backbone.network.blocks[0].attention_output.weight.mul_(8)
    if process is not None:
        backbone.process = process
    return backbone


class IdsOnly(Backbone):
    """The least that a backbone can be: ids in, logits out."""

    vocab_size, length = 7, 5

    def __init__(self):
        super().__init__()
        self.table = torch.nn.Parameter(seeded.normal(torch.arange(7), 7))

    def forward(self, x, t, context):
        return self.table[x.roll(1, dims=1)]


class Count(Reward):
    """The share of positions that hold one token."""

    def __init__(self, token: int = 2, scale: float = 1.0):
        super().__init__()
        self.token, self.scale = token, scale

    def forward(self, samples):
        return self.scale * samples.one_hot[..., self.token].mean(1)


def keys(count, seed=0):
    return seeded.fold(torch.tensor(seed), torch.arange(count))


def run(method, backbone, sampler, reward, prompts=("a", "b"), iterations=5, **task_settings):
    jobs = make_jobs(list(prompts))
    task = Task(backbone, sampler, reward, **task_settings)
    task.load_backbone(jobs)
    method.check(task)
    task.load_rewards(jobs)
    return Batch(jobs).run(task, method, Budget(iterations))
