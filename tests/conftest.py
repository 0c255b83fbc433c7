"""Tiny Hugging Face checkpoints with random weights, so that no test downloads anything."""

import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from tests.upstream.published import write_all

CORPUS = [
    "The cat sat on the mat, and the dog ran to the river.",
    "This text is about music. This text is about fishing boats.",
    "She didn't sing songs, but he plays a guitar in the café garden.",
    "Farmers farm the farmland while farming is good for fish.",
] * 3


def byte_level_tokenizer():
    core = Tokenizer(models.BPE())
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    special = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "mask_token": "<mask>"}
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    core.train_from_iterator(
        CORPUS, trainers.BpeTrainer(special_tokens=list(special.values()), initial_alphabet=alphabet)
    )
    core.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, **special)


def word_piece_tokenizer():
    words = sorted({word.strip(".,").lower() for line in CORPUS for word in line.split() if len(word) < 6})
    letters = "abcdefghijklmnopqrstuvwxyz"
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *".,'", *letters, *(f"##{c}" for c in letters), *words]
    core = Tokenizer(models.WordPiece({token: i for i, token in enumerate(dict.fromkeys(tokens))}))
    core.normalizer, core.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    core.decoder, core.post_processor = (decoders.WordPiece(), processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2)))
    special = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "unk", "cls", "sep", "mask")}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, **special)


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    """Folders by name. The generator `roberta` and the rewards have different tokenizers."""
    root, bpe, word_piece = (tmp_path_factory.mktemp("checkpoints"), byte_level_tokenizer(), word_piece_tokenizer())
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "initializer_range": 0.3}
    encoder = sizes | {"intermediate_size": 16, "max_position_embeddings": 128}
    bert = encoder | {"vocab_size": len(word_piece)}
    nli = {"id2label": dict(enumerate(["neutral", "ENTAILMENT", "contradiction"]))}
    gpt = sizes | {"vocab_size": len(bpe), "bos_token_id": 0, "eos_token_id": 2}
    bart = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "vocab_size": len(bpe), "init_std": 0.3}
    t = transformers
    builds = {
        "roberta": (t.RobertaForMaskedLM, t.RobertaConfig(**encoder, vocab_size=len(bpe)), bpe),
        "bert": (t.BertForMaskedLM, t.BertConfig(**bert), word_piece),
        "nli": (t.BertForSequenceClassification, t.BertConfig(**bert, **nli), word_piece),
        "bart_nli": (t.BartForSequenceClassification, t.BartConfig(**bart, **nli), bpe),
        "scalar": (t.GPT2ForSequenceClassification, t.GPT2Config(**gpt, num_labels=1), bpe),
        "encoder": (t.BertModel, t.BertConfig(**bert), word_piece),
        "causal": (t.GPT2LMHeadModel, t.GPT2Config(**gpt), bpe),
    }
    for name, (model_class, config, tokenizer) in builds.items():
        torch.manual_seed(0)
        model_class(config).save_pretrained(root / name)
        tokenizer.save_pretrained(root / name)
    return {name: str(root / name) for name in builds}


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """Folders by name, in the layouts of the published models."""
    return write_all(tmp_path_factory.mktemp("published"))


@pytest.fixture
def tiny_topic(checkpoints):
    """The flags that run the `topic` recipe on the tiny checkpoints."""
    roles = {"backbone": "roberta", "reward": "nli", "guide": "encoder", "fluency": "causal"}
    return ["--config=topic", *(f"--model.{role}.name={checkpoints[name]}" for role, name in roles.items())]


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
