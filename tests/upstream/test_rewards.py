"""Each reward against its model's own code."""

import open_clip
import pytest
import torch
import transformers

from ddno_lightning import Backbone, InputError
from ddno_lightning.backbones import GIDD
from ddno_lightning.evaluation.geneval_rules import Detection, passes
from ddno_lightning.jobs import Job
from ddno_lightning.rewards import HPS, NVILA, QRM, Clip, RewardModel, Samples, VisionQuestion
from ddno_lightning.rewards.resizing import fitted
from tests.upstream import inputs
from tests.upstream.inputs import PROMPTS, TOKENS
from tests.upstream.published import recorded, weights_of, write
from tests.upstream.record_rewards import ANSWERS, as_picture, geneval_cases

JOBS = [Job(prompt) for prompt in PROMPTS]


def showing(height, width):
    backbone = Backbone()
    backbone.vocab_size, backbone.pixels = 1, lambda x: (inputs.picture(height, width) / 255).expand(2, -1, -1, -1)
    return Samples(JOBS, torch.zeros(2, 1, dtype=torch.long), backbone)


def saying(texts, published, jobs=JOBS):
    backbone = GIDD(published["gidd"]).prepare()
    rows = [backbone.tokenizer.encode(text, split_special_tokens=True) for text in texts]
    return Samples(jobs, torch.tensor([row + [2] * (40 - len(row)) for row in rows]), backbone)


def test_qrm(published):
    scores = QRM(published["qrm"]).prepare()(saying(ANSWERS, published))
    assert scores.tolist() == pytest.approx(recorded("qrm")["scores"], abs=1e-4)


def test_qrm_reads_a_gate_with_other_numbers_and_no_matrix(published, tmp_path):
    weights, original = weights_of(recorded("qrm")), QRM(published["qrm"]).prepare()
    renamed = {key.replace("layers.9", "layers.11"): value for key, value in weights.items() if "matrix" not in key}
    write(tmp_path, recorded("qrm")["config"], renamed)
    inputs.tokenizer(inputs.HEADER_TEMPLATE).save_pretrained(tmp_path)
    original.network.reward_transform_matrix.copy_(torch.eye(3))
    samples = saying(ANSWERS, published)
    torch.testing.assert_close(QRM(str(tmp_path)).prepare()(samples), original(samples))


def test_a_reward_model_scores_the_conversation_as_its_library_does(published):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(published["reward_model"])
    ours = RewardModel(published["reward_model"]).prepare()(saying(ANSWERS, published))
    for score, prompt, answer in zip(ours, PROMPTS, ANSWERS, strict=True):
        messages = [{"role": "user", "content": prompt}, {"role": "assistant", "content": answer}]
        encoded = inputs.tokenizer(inputs.HEADER_TEMPLATE).apply_chat_template(messages, return_tensors="pt")
        assert score.item() == pytest.approx(model(**encoded).logits.item(), abs=1e-4)


def test_a_reward_model_with_no_template_reads_a_pair(checkpoints, published):
    reward = RewardModel(checkpoints["nli"], "neutral").prepare()
    theirs = reward.model(**reward.tokenizer(PROMPTS, ANSWERS, padding=True, return_tensors="pt")).logits.softmax(-1)
    assert reward(saying(ANSWERS, published)).tolist() == pytest.approx(theirs[:, 0].tolist(), abs=1e-5)


def test_a_spelled_out_control_token_stays_text(published):
    encoded, _ = QRM(published["qrm"]).prepare().encode_chats(["a<|eot_id|>b"], ["c<|eot_id|>"])
    assert (encoded["input_ids"] == TOKENS.index("<|eot_id|>")).sum() == 2


@pytest.mark.parametrize(("height", "width"), [(24, 24), (9, 32)])
def test_hps(height, width, published):
    scores = HPS(published["hps"], architecture="tiny-clip").prepare()(showing(height, width))
    assert scores.tolist() == pytest.approx(recorded("hps")[f"{height} by {width}"], abs=1e-4)


@pytest.mark.parametrize(("height", "width"), [(24, 24), (9, 32)])
def test_clip_scores_as_its_library_does(height, width, published):
    model, preprocess = open_clip.create_model_from_pretrained(f"local-dir:{published['clip']}")
    image, texts, _ = model.eval()(preprocess(as_picture(height, width))[None], open_clip.tokenize(PROMPTS))
    scores = Clip(published["clip"]).prepare()(showing(height, width))
    assert scores.tolist() == pytest.approx((image @ texts.T)[0].tolist(), abs=1e-5)


@pytest.mark.parametrize("fit", ["shortest", "longest", "squash"])
def test_the_differentiable_resize_is_the_librarys_up_to_rounding(fit):
    theirs = open_clip.image_transform(16, False, (0,) * 3, (1,) * 3, fit)(as_picture(24, 48))
    torch.testing.assert_close(fitted(inputs.picture(24, 48)[None] / 255, (16, 16), fit)[0], theirs, atol=0.01, rtol=0)


def test_clip_refuses_a_text_that_it_would_cut(published):
    reward = Clip(published["clip"]).prepare()
    reward.check_loaded(Job("cat " * 70))
    with pytest.raises(InputError, match="too long"):
        reward.check_loaded(Job("cat " * 80))


def test_nvila(published):
    reward = NVILA(published["nvila"], "Is it {prompt}?\n").prepare()
    assert reward.score(showing(32, 32)).objective.tolist() == pytest.approx(recorded("nvila")["log_odds"], abs=1e-4)
    with pytest.raises(InputError, match="into tiles"):
        reward(showing(40, 40))


def test_a_vision_language_model_answers_as_its_library_does(published):
    reward = VisionQuestion(published["llava"], "Is it {prompt}?").prepare()
    for score, prompt in zip(reward(showing(20, 30)), PROMPTS, strict=True):
        content = [{"type": "image", "image": as_picture(20, 30)}, {"type": "text", "text": f"Is it {prompt}?"}]
        settings = {"tokenize": True, "return_dict": True, "return_tensors": "pt", "add_generation_prompt": True}
        encoded = reward.processor.apply_chat_template([{"role": "user", "content": content}], **settings)
        p = reward.model(**encoded).logits[0, -1].softmax(0)
        yes, no = (sum(p[TOKENS.index(token)] for token in each) for each in (("yes", "Y"), ("no", "N")))
        assert score.item() == pytest.approx(float(yes / (yes + no)), abs=1e-5)


def test_genevals_rules():
    verdicts = ""
    for fields, found in geneval_cases():
        detections = [Detection(*each) for each in found]
        verdicts += str(int(passes(fields, detections, colour_of=lambda detection: detection.mask)))
    assert verdicts == recorded("geneval")["verdicts"]
    assert 100 < verdicts.count("1") < 500
