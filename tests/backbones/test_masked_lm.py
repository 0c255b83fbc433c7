import pytest
import torch
import transformers

from ddno_lightning import InputError, steer
from ddno_lightning.backbones import MaskedLM
from ddno_lightning.constraints import NoRepeatedWords
from ddno_lightning.jobs import Job


@pytest.mark.parametrize("name", ["roberta", "bert"])
def test_logits_are_those_of_the_whole_model(checkpoints, name):
    backbone = MaskedLM(checkpoints[name], 3).prepare()
    mask = backbone.tokenizer.mask_token
    inputs = backbone.tokenizer(f"The cat{mask * 3}", return_tensors="pt")
    expected = transformers.AutoModelForMaskedLM.from_pretrained(checkpoints[name])(**inputs).logits[:, -4:-1]
    features = backbone(inputs["input_ids"][:, -4:-1], torch.zeros(1), backbone.condition(["The cat"]))
    assert features.shape[-1] == 16  # the head was split off
    torch.testing.assert_close(backbone.head(features), expected)


def test_a_model_that_changes_its_logits_after_the_projection_keeps_it(checkpoints, monkeypatch):
    head = transformers.models.roberta.modeling_roberta.RobertaLMHead
    plain = head.forward
    monkeypatch.setattr(head, "forward", lambda self, features: plain(self, features).tanh())
    backbone = MaskedLM(checkpoints["roberta"], 1).prepare()
    ids = torch.tensor([backbone.tokenizer.encode("a<mask>")])
    expected = transformers.AutoModelForMaskedLM.from_pretrained(checkpoints["roberta"])(ids).logits[:, 2:3]
    logits = backbone.head(backbone(ids[:, 2:3], torch.zeros(1), backbone.condition(["a"])))
    torch.testing.assert_close(logits, expected)


def test_the_longest_accepted_prompt_runs_and_one_more_token_is_refused(checkpoints):
    backbone = MaskedLM(checkpoints["roberta"], 4).prepare()
    longest = " the" * (128 - 2 - 2 - 4)
    backbone.check(Job(longest))
    assert backbone(torch.full((1, 4), 9), torch.zeros(1), backbone.condition([longest])).shape[1] == 4
    with pytest.raises(InputError, match="line 7: the prompt has 121 tokens"):
        backbone.check(Job(longest + " the", source="line 7"))


def test_a_mask_spelled_in_a_prompt_is_text(checkpoints):
    backbone = MaskedLM(checkpoints["roberta"], 4).prepare()
    assert (backbone.condition(["a <mask> b"]).ids == backbone.process.mask_id).sum() == 4


@pytest.mark.parametrize(("name", "text"), [("roberta", " the café, dog."), ("bert", "the guitar, dog.")])
def test_spans_tile_the_decoded_text(checkpoints, name, text):
    vocabulary = MaskedLM(checkpoints[name]).prepare().text
    tokens = vocabulary.tokenizer.encode(text, add_special_tokens=False)
    assert vocabulary.decode(tokens) == text.strip()
    parts = [text.strip()[start:end] for start, end in vocabulary.spans(tokens)]
    assert [part.strip() for part in parts] == [vocabulary.pieces[token].strip() for token in tokens]


def test_the_words_vocabulary_has_no_symbols_or_blanks(checkpoints):
    backbone = MaskedLM(checkpoints["roberta"], vocabulary="words").prepare()
    allowed = {piece for piece, ok in zip(backbone.text.pieces, backbone.allowed, strict=True) if ok}
    assert {" cat", " café", ".", "'t", "at"} <= allowed
    assert not {"", "1", " ", "%"} & allowed


@pytest.mark.parametrize(
    ("text", "ruled_out", "left"),
    [
        (" and farm the", [" farm", " farming", "Farmers", " the"], [" and", " fish"]),
        (" the cat, dog", [",", "."], [" the"]),
        (" he is a cat and he is", [" a"], [" the"]),
    ],
)
def test_no_repeated_words_rules_out_stems_lists_and_phrases(checkpoints, text, ruled_out, left):
    backbone, constraint = MaskedLM(checkpoints["roberta"]).prepare(), NoRepeatedWords()
    constraint.prepare(backbone)
    before = backbone.tokenizer.encode(text, add_special_tokens=False)
    tokens = torch.tensor([before + [backbone.process.mask_id] * 3])
    logits = constraint.restrict(torch.zeros(1, 1, backbone.vocab_size), tokens, torch.tensor([[len(before)]]))[0, 0]
    assert all(logits[backbone.text.token(word)] == -torch.inf for word in ruled_out)
    assert all(logits[backbone.text.token(word)] == 0 for word in left)


def test_a_protein_model_with_a_slow_tokenizer_samples(tmp_path):
    (tmp_path / "vocab.txt").write_text("\n".join(["<cls>", "<pad>", "<eos>", "<unk>", *"ACDEFG", "<mask>"]))
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.EsmConfig(vocab_size=11, pad_token_id=1, mask_token_id=10, **sizes)
    transformers.EsmForMaskedLM(config).save_pretrained(tmp_path)
    transformers.EsmTokenizer(str(tmp_path / "vocab.txt")).save_pretrained(tmp_path)
    (result,) = steer(prompts=["ACD"], backbone=MaskedLM(str(tmp_path), 6), reward=lambda text: text.count("G"))
    assert set(result.text.split()) <= set("ACDEFG")
    assert result.reward == result.text.count("G") > result.initial_reward
