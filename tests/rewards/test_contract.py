"""What every reward with a gradient must do."""

import pytest
import torch

from ddno_lightning.backbones import MaskedLM, TiledImages
from ddno_lightning.jobs import Job
from ddno_lightning.rewards import (
    HPS,
    NVILA,
    QRM,
    Classifier,
    Clip,
    DigitReader,
    Linear,
    RewardModel,
    Samples,
    Similarity,
    Topic,
    VisionQuestion,
    WeightedSum,
)
from ddno_lightning.straight_through import one_hot

JOBS = [Job("2027", {"topic": "music"}), Job("0013", {"topic": "fishing boats"}), Job("9999", {"topic": "cat"})]
REWARDS = {
    "topic": lambda c: Topic(c["nli"]),
    "encoder-decoder topic": lambda c: Topic(c["bart_nli"]),
    "classifier": lambda c: Classifier(c["nli"], "neutral", with_prompt=True),
    "causal scorer": lambda c: Classifier(c["scalar"]),
    "similarity": lambda c: Similarity(c["encoder"]),
    "sum": lambda c: WeightedSum([Topic(c["nli"]), Linear()], [2, -1]),
    "linear": lambda c: Linear(),
    "digits": lambda c: DigitReader(),
    "qrm": lambda c: QRM(c["qrm"]),
    "chat reward model": lambda c: RewardModel(c["reward_model"]),
    "pair reward model": lambda c: RewardModel(c["nli"], "neutral"),
    "image clip": lambda c: Clip(c["clip"]),
    "image hps": lambda c: HPS(c["hps"], architecture="tiny-clip"),
    "image nvila": lambda c: NVILA(c["nvila"]),
    "image question": lambda c: VisionQuestion(c["llava"]),
}


@pytest.fixture(params=REWARDS)
def case(request, checkpoints, published):
    backbone = TiledImages("digits", 4) if request.param == "digits" else MaskedLM(checkpoints["roberta"], 6, "words")
    backbone = TiledImages() if request.param.startswith("image") else backbone
    allowed = backbone.prepare().allowed.nonzero()[:, 0]
    tokens = allowed[torch.randint(len(allowed), (3, backbone.length), generator=torch.Generator().manual_seed(0))]
    return REWARDS[request.param](checkpoints | published).prepare(), backbone, tokens


def scores_and_gradient(reward, backbone, tokens, jobs):
    x = one_hot(tokens, backbone.vocab_size).requires_grad_()
    scores = reward.score(Samples(jobs, tokens, backbone, x))
    return scores.reward, torch.autograd.grad(scores.objective.sum(), x)[0]


def test_asking_for_a_gradient_leaves_the_score_alone(case):
    reward, backbone, tokens = case
    scores, gradient = scores_and_gradient(*case, JOBS)
    torch.testing.assert_close(scores, reward(Samples(JOBS, tokens, backbone)), atol=1e-6, rtol=1e-5)
    assert gradient.isfinite().all()
    assert (gradient.flatten(1).norm(dim=1) > 0).all()


def test_neighbours_change_neither_score_nor_gradient(case):
    reward, backbone, tokens = case
    together = scores_and_gradient(*case, JOBS)
    for row in range(3):
        alone = scores_and_gradient(reward, backbone, tokens[row : row + 1], JOBS[row : row + 1])
        for one, many in zip(alone, together, strict=True):
            torch.testing.assert_close(one[0], many[row], atol=1e-4, rtol=1e-3)
