"""Rewards against their models, called in the ordinary way."""

import pytest
import torch
import transformers
from sklearn.datasets import load_digits

from ddno_lightning import InputError
from ddno_lightning.backbones import MaskedLM, TiledImages
from ddno_lightning.jobs import Job
from ddno_lightning.rewards import Classifier, DigitReader, Fluency, Function, Samples, Similarity, Topic, WeightedSum
from ddno_lightning.rewards.deberta import skip_unused_distances
from ddno_lightning.straight_through import one_hot
from tests.toys import Count

TEXT = "the guitar sat on the café mat."
JOB = Job("She ran", {"topic": "music", "mood": "Neutral"})


@pytest.fixture
def samples(checkpoints):
    backbone = MaskedLM(checkpoints["roberta"]).prepare()
    tokens = torch.tensor([backbone.tokenizer.encode(f" {TEXT}", add_special_tokens=False)])
    return Samples([JOB], tokens, backbone, one_hot(tokens, backbone.vocab_size).requires_grad_())


def load(auto_class, folder):
    return auto_class.from_pretrained(folder), transformers.AutoTokenizer.from_pretrained(folder)


def test_topic_is_the_entailment_probability(samples, checkpoints):
    pipeline = transformers.pipeline("text-classification", checkpoints["nli"], top_k=None, device="cpu")
    labels = pipeline({"text": TEXT, "text_pair": "This text is about music."})
    expected = next(label["score"] for label in labels if label["label"] == "ENTAILMENT")
    assert Topic(checkpoints["nli"]).prepare()(samples).item() == pytest.approx(expected, rel=1e-5)


def test_a_classifier_reads_its_label_from_a_field(samples, checkpoints):
    pipeline = transformers.pipeline("text-classification", checkpoints["nli"], top_k=None, device="cpu")
    expected = next(label["score"] for label in pipeline(f"She ran {TEXT}")[0] if label["label"] == "neutral")
    reward = Classifier(checkpoints["nli"], "{mood}", with_prompt=True).prepare()
    assert reward(samples).item() == pytest.approx(expected, rel=1e-5)
    with pytest.raises(InputError, match=r"no label 'cross'.*neutral, ENTAILMENT"):
        reward.check_loaded(Job("", {"mood": "cross"}))


def test_similarity_is_the_cosine_of_mean_embeddings(samples, checkpoints):
    model, tokenizer = load(transformers.AutoModel, checkpoints["encoder"])
    a, b = (model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].mean(0) for text in (TEXT, "music"))
    torch.testing.assert_close(Similarity(checkpoints["encoder"]).prepare()(samples)[0], a @ b / a.norm() / b.norm())


def test_fluency_is_minus_the_models_own_loss(checkpoints):
    model, tokenizer = load(transformers.AutoModelForCausalLM, checkpoints["causal"])
    prompts, texts, expected = ["She ran", "The dog ran to the river"], [TEXT, "and sat."], []
    for prompt, text in zip(prompts, texts, strict=True):
        ids = torch.tensor([tokenizer.encode(f"{prompt} {text}")[:-1]])
        labels = ids.masked_fill(torch.arange(ids.shape[1]) < len(tokenizer.encode(prompt)) - 1, -100)
        expected.append(-model(ids, labels=labels).loss)
    got = Fluency(checkpoints["causal"]).prepare().log_likelihood(prompts, texts)
    torch.testing.assert_close(got, torch.stack(expected))


def test_the_gradient_crosses_tokenizers_by_character_offsets(samples, checkpoints):
    reward = Classifier(checkpoints["nli"], "0").prepare()
    (ours,) = torch.autograd.grad(reward(samples).sum(), samples.relaxed)

    model, tokenizer = load(transformers.AutoModelForSequenceClassification, checkpoints["nli"])
    table, inputs = model.get_input_embeddings().weight, tokenizer(TEXT, return_tensors="pt")
    embeddings = table[inputs["input_ids"]]
    (theirs,) = torch.autograd.grad(model(inputs_embeds=embeddings).logits.softmax(-1)[0, 0], embeddings)
    guitar = inputs.word_to_tokens(1)  # one token for the generator, six for the reward
    assert guitar.end - guitar.start == 6
    for word in ("dog", "fishing"):
        embedded = table[tokenizer.encode(word, add_special_tokens=False)].mean(0)
        expected = theirs[0, guitar.start : guitar.end].sum(0) @ embedded
        torch.testing.assert_close(ours[0, 1, samples.backbone.text.token(f" {word}")], expected)


def test_a_weighted_sum_adds_its_parts(samples):
    first, second = samples.tokens[0, :2].tolist()
    share = 1 / samples.tokens.shape[1]
    assert WeightedSum([Count(first), Count(second)], [3, -1])(samples).item() == pytest.approx(3 * 2 * share - share)


def test_a_function_gets_the_text_and_the_fields_that_it_names(samples):
    reward = Function(lambda text, topic, prompt, unused=5: len(text) + 100 * len(topic) + 1000 * len(prompt))
    assert reward(samples).tolist() == [len(TEXT) + 500 + 7000]
    with pytest.raises(InputError, match="no 'topic' field"):
        reward.check(Job("x"))


def test_the_digit_reader_reads_rows_that_it_was_not_trained_on():
    images, labels = (torch.from_numpy(array[1::2][:400]).long() for array in load_digits(return_X_y=True))
    tokens = images.view(100, 4, 8, 8).transpose(1, 2).flatten(1)
    backbone, reader = TiledImages("digits", 4).prepare(), DigitReader().prepare()

    def score(digits):
        return reader(Samples([Job("".join(map(str, row))) for row in digits.tolist()], tokens, backbone))

    assert (score(labels.view(100, 4)) > 0.5).float().mean() > 0.85
    assert score(labels.view(100, 4).roll(1, dims=1)).mean() < 0.02


def test_a_model_without_a_trained_head_is_refused(checkpoints):
    with pytest.raises(InputError, match="no SequenceClassification model: it lacks the weights classifier"):
        Classifier(checkpoints["encoder"], "0").prepare()


@pytest.mark.parametrize("length", [3, 9, 16, 40])
def test_the_deberta_shortcut_is_exact(length):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    relative = {"relative_attention": True, "position_buckets": 16, "pos_att_type": ["p2c", "c2p"]}
    config = transformers.DebertaV2Config(vocab_size=9, share_att_key=True, initializer_range=0.5, **sizes, **relative)
    model, ids = transformers.DebertaV2Model(config).eval(), torch.randint(9, (2, length))
    expected = model(ids).last_hidden_state
    skip_unused_distances(model)
    torch.testing.assert_close(model(ids).last_hidden_state, expected)
    assert model.encoder.layer[0].attention.self.pos_ebd_size == min(length, 16)
