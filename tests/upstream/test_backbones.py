"""Each adapter and sampler against its model's own code."""

import math
from dataclasses import replace

import pytest
import torch

from ddno_lightning.backbones import GIDD, CausalLM, DiffusionGemma, DiT, gidd_check
from ddno_lightning.backbones.gidd_network import GiddNetwork, GiddShape
from ddno_lightning.noise import seeded
from ddno_lightning.samplers import REAL, Adaptive, Ancestral, Confidence, EntropyBound, Rollout, Unmasking, sample
from ddno_lightning.samplers.filters import keep_top_p
from ddno_lightning.straight_through import one_hot
from tests.toys import keys
from tests.upstream import inputs
from tests.upstream.adapters import adapter
from tests.upstream.inputs import COLUMNS, LENGTH, PROMPTS, STEPS, TOKENS, noisy_tokens
from tests.upstream.published import recorded


def close(ours, theirs, atol=1e-4, rtol=0):
    torch.testing.assert_close(ours, torch.tensor(theirs), atol=atol, rtol=rtol)


def starting(sampler, backbone, z, rows=2):
    return replace(sampler.base_noise(backbone, keys(rows)), start=z.expand(rows, -1))


def predicted(backbone, sampler, z, step, prompts=PROMPTS):
    contexts = [backbone.condition(prompts)] + ([backbone.blank(prompts)] if sampler.guidance_scale else [])
    whole = Rollout(backbone, contexts, starting(sampler, backbone, z, len(prompts)), REAL)
    state = sampler.begin(whole)
    run = whole.within(slice(0, LENGTH), state.x)
    return run, sampler.predict(run, state, step)


@pytest.mark.parametrize("name", ["gidd", "duo", "udlm", "mdlm", "sedd", "bd3lm", "llada", "dream", "fudoki"])
def test_logits_of_a_padded_batch(name, published):
    backbone = adapter(name, published, **({"tail": 0} if name == "gidd" else {})).prepare()
    z = noisy_tokens(0, 60) if name == "fudoki" else noisy_tokens(12, len(TOKENS), backbone.process.mask_id)
    ours = backbone.head(predicted(backbone, Ancestral(STEPS), z, 2)[1].features[:, :, 0])
    if name == "sedd":  # it gives log r, and zero for the current token
        alpha = backbone.process.alpha(0.5)
        ours = (ours - math.log(1 / alpha - 1)).scatter(-1, z.expand(2, -1)[..., None], 0)
    close(ours[..., COLUMNS], recorded(name)["logits"])


@pytest.mark.parametrize(
    ("name", "key", "settings"),
    [
        ("gidd", "steps", {"temperature": 0.7, "top_k": 200}),
        ("duo", "steps", {}),
        ("udlm", "steps", {}),
        ("mdlm", "steps", {}),
        ("sedd", "steps", {}),
        ("sedd", "euler_steps", {}),
        ("fudoki", "steps", {"temperature": 0, "guidance_scale": 5}),
    ],
)
def test_step_probabilities(name, key, settings, published, monkeypatch):
    backbone, sampler, moves = adapter(name, published).prepare(), Ancestral(STEPS, **settings), []
    transition = backbone.process.transition
    monkeypatch.setattr(backbone.process, "transition", lambda *each: moves.append(transition(*each)) or moves[-1])
    for theirs in recorded(name)[key]:
        z = torch.tensor(theirs["z"])
        run, state = predicted(backbone, sampler, z, theirs["step"], PROMPTS[:1])
        sampler.update(run, state, theirs["step"])
        jump, rates = (each[0] for each in moves[-1])
        p = rates + (1 - jump[:, None]) * one_hot(z, backbone.vocab_size)
        close(p.gather(1, z[:, None])[:, 0], theirs["stay"])
        close(p[:, COLUMNS], theirs["p"], atol=1e-5)
    if name != "fudoki":
        assert len(sampler.step_range(run)) == len(recorded(name)[key]) + (name == "mdlm")  # its last is an argmax


def test_gidd_generates_the_same_blocks_before_its_tail(published):
    backbone, sampler = GIDD(published["gidd"], 2 * LENGTH).prepare(), Adaptive(STEPS, temperature=0, block_length=4)
    noise = starting(sampler, backbone, noisy_tokens(12, len(TOKENS), length=2 * LENGTH))
    assert sample(backbone, sampler, PROMPTS, noise).x.ids.tolist() == recorded("gidd")["adaptive"]


def test_the_real_weight_check_reads_the_right_logits_and_can_fail(published):
    close(gidd_check.probe(GIDD(published["gidd"]).prepare()), recorded("gidd")["probe"])
    with pytest.raises(SystemExit, match="differ by up to"):
        gidd_check.main(published["gidd"])


def test_gidd_3b_has_the_published_size():
    with torch.device("meta"):
        weights = GiddNetwork(GiddShape(131072, 3072, 12288, 19, 24, attention_bias=True, mlp_bias=True)).state_dict()
    assert len(weights) == 269
    assert round(2 * sum(each.numel() for each in weights.values()) / 2**30, 1) == 5.5


@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        ("He 's up , at  1 0 : 3 0 .", "He's up, at 10: 30."),
        ("A well -known fact ( really ) !", "A well-known fact (really)!"),
        ("It costs $ 1 , 2 0 0 . 5 0 or  5 % ?", "It costs $1,200.50 or 5%?"),
        ("Done .</s> More", "Done."),
        ("a<pad> b", "a b"),
    ],
)
def test_gidd_text_is_tidied_and_ends_at_its_end_token(raw, clean, published):
    text = GIDD(published["gidd"]).prepare().text
    assert text.decode(text.encode(raw)) == clean
    spans = text.spans(text.encode(raw))
    assert "".join(clean[start:end] for start, end in spans) == clean


def test_bd3lm_cuts_the_same_nucleus():
    close(keep_top_p(2 * inputs.normal("nucleus", 6, 7), 0.9, within=True).softmax(-1), recorded("bd3lm")["nucleus"])


def test_bd3lm_reveals_its_blocks_in_order_and_their_positions_at_random(published):
    backbone, sampler, seen = DiT(published["bd3lm"], 6, published["tokenizer"]).prepare(), Unmasking("random"), []
    noise = sampler.base_noise(backbone, keys(200))
    sample(backbone, sampler, ["no"] * 200, noise, intervene=lambda run, state, step: seen.append(state.x.ids) or state)
    revealed = torch.stack(seen) != backbone.process.mask_id
    assert revealed[2].tolist() == [[True] * 2 + [False] * 4] * 200  # the prompt takes two places of the first block
    assert revealed[3, :, 2:].float().mean(0).tolist() == pytest.approx([0.25] * 4, abs=0.08)


def generated(name, published, length, sampler):
    backbone = adapter(name, published, length=length).prepare()
    return sample(backbone, sampler, PROMPTS, sampler.base_noise(backbone, keys(2))).x.ids.tolist()


@pytest.mark.parametrize("scale", [0, 2])
def test_llada_generates_the_same_tokens(scale, published):
    sampler = Confidence(3, temperature=0, block_length=7, guidance_scale=scale)
    assert generated("llada", published, 14, sampler) == recorded("llada_sampler")[f"guidance {scale}"]


@pytest.mark.parametrize(
    ("rule", "score"), [("maskgit_plus", "probability"), ("topk_margin", "margin"), ("entropy",) * 2]
)
def test_dream_generates_the_same_tokens(rule, score, published):
    sampler = Confidence(4, score, "down", temperature=0, top_k=50)
    assert generated("dream", published, 11, sampler) == recorded("dream")[rule]


def test_fudoki_guides_and_paints_the_same(published):
    backbone, sampler, z = adapter("fudoki", published).prepare(), Ancestral(guidance_scale=5), noisy_tokens(0, 60)
    guided = sampler.logits(*predicted(backbone, sampler, z, 1, PROMPTS[:1]))[0].log_softmax(-1)
    close(guided[:, COLUMNS], recorded("fudoki")["guided"])
    expected = ((torch.tensor(recorded("fudoki")["pixels"]) + 1) / 2).clamp(0, 1)
    close(backbone.network.painter(one_hot(z[None], 60))[0, :, ::8, ::8], expected.tolist())
    levels = backbone.pixels(one_hot(z[None], 60)) * 255
    close(levels, levels.round().tolist())


@pytest.mark.parametrize(("bound", "settled_entropy"), [(0.1, 0.005), (8.0, 0.005), (50.0, 9.0)])
def test_diffusion_gemma_generates_what_its_library_does(bound, settled_entropy, published, monkeypatch):
    from transformers.models.diffusion_gemma import generation_diffusion_gemma as library

    backbone = DiffusionGemma(published["diffusion_gemma"], 8).prepare()
    sampler = EntropyBound(6, bound=bound, settled_entropy=settled_entropy)
    noise = replace(sampler.base_noise(backbone, keys(2)), gumbel_scale=0)
    ours = sample(backbone, sampler, PROMPTS, noise)

    def prior(sampler, *arguments, **named):
        return noise.start[[row], next(blocks)]

    def renoise(sampler, accepted, cur_step):
        uniforms = seeded.uniform(seeded.fold(noise.keys[[row]], seeded.Stream.RENOISE, 6 - int(cur_step)), 8)
        fresh = (uniforms[:, canvases[-1]] * backbone.vocab_size).long()
        return accepted.where(sampler.accepted_token_mask, fresh)

    monkeypatch.setattr(library.EntropyBoundSampler, "initialize_canvas", prior)
    monkeypatch.setattr(library.EntropyBoundSampler, "renoise_canvas", renoise)
    monkeypatch.setattr(torch, "multinomial", lambda p, num_samples: p.argmax(-1, keepdim=True))
    for row, prompt in enumerate(PROMPTS):
        canvases = []
        blocks = (canvases.append(block) or block for block in (slice(0, 4), slice(4, 8)))
        theirs = backbone.model.generate(
            torch.tensor([backbone.prompt_ids(prompt)]),
            max_new_tokens=8,
            max_denoising_steps=6,
            sampler_config=library.EntropyBoundSamplerConfig(bound),
            confidence_threshold=settled_entropy,
            eos_token_id=len(TOKENS),
        )
        assert ours.x.ids[row].tolist() == theirs.sequences[0, -8:].tolist()


@pytest.mark.parametrize("name", ["causal", "chat"])
def test_a_causal_model_has_its_librarys_probabilities(name, checkpoints, published):
    backbone, sampler, seen = CausalLM((checkpoints | published)[name], 5).prepare(), Unmasking(), []

    def watch(run, state, step):
        seen.append(sampler.logits(run, state, run.block_positions)[:, 0, :-1])
        return state

    tokens = sample(backbone, sampler, PROMPTS, sampler.base_noise(backbone, keys(2)), intervene=watch).x.ids
    for prompt, row, ours in zip(PROMPTS, tokens.tolist(), torch.stack(seen, 1), strict=True):
        close(ours, backbone.model(torch.tensor([backbone.prompt_ids(prompt) + row])).logits[0, -6:-1].tolist())


def test_a_causal_models_cache_follows_resampled_rows(checkpoints):
    backbone, ids = CausalLM(checkpoints["causal"]).prepare(), torch.tensor([[20, 21], [30, 31]])
    used, fresh = (backbone.condition(["a", "a"]) for _ in range(2))
    backbone.continued(used, ids[:, :1], None)
    close(
        backbone.continued(used, ids.flip(0), None).logits, backbone.continued(fresh, ids.flip(0), None).logits.tolist()
    )
