"""The denoisers and their samplers, one prompt at a time."""

import sys
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from unittest.mock import patch

import torch

from ddno_lightning.noise import seeded
from tests.upstream import inputs
from tests.upstream.inputs import COLUMNS, LENGTH, PROMPTS, STEPS, TOKENS, noisy_tokens
from tests.upstream.stand_ins import lifted, package

SIZE = len(TOKENS)
TIMES = torch.linspace(1, 1e-5, STEPS + 1)
DIT = {"hidden_dim": 16, "cond_dim": 6, "n_blocks": 2, "n_heads": 2, "model_length": 32}
DIT_TRAINING = {"hidden_size": 16, "cond_dim": 6, "n_blocks": 2, "n_heads": 2, "dropout": 0.1, "length": 32}
DIT_TRAINING |= {"scale_by_sigma": True}


def randomise(model, prefix=""):
    """Returns the shapes of the weights, by name."""
    for name, tensor in model.eval().state_dict().items():
        if not name.endswith("inv_freq"):
            tensor.copy_(inputs.weight(prefix + name, tensor.shape))
    return {prefix + name: list(tensor.shape) for name, tensor in model.state_dict().items()}


def row(prompt, tokens=()):
    return torch.tensor([[0, *inputs.tokenizer().encode(prompt), *tokens]])


def step_record(step, z, p):
    """Of the (length, vocabulary) probabilities, those of staying and of some other tokens."""
    return {"step": step, "z": z, "stay": p.gather(1, z[:, None])[:, 0], "p": p[:, COLUMNS]}


def gidd(folder):
    package("gidd", folder / "gidd_easydel/model")
    module = import_module("gidd.modeling_gidd_hf")
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}
    settings = {"weight_scaling": 1.0, "head_scaling": 2.0, "attention_bias": True, "mlp_bias": True}
    settings |= {"noise_type": 1000, "attn_soft_cap": 3.0, "max_position_embeddings": 24, "torch_dtype": "float32"}
    model = module.GiddForDiffusionLM(module.GiddConfig(vocab_size=SIZE, **sizes, **settings))
    record = {"config": model.config.to_diff_dict(), "shapes": randomise(model), "logits": [], "adaptive": []}
    allowed = torch.tensor([token for token in range(SIZE) if token != 3])
    tail = allowed[(seeded.uniform(torch.tensor(0), 24) * len(allowed)).long()]

    def generate(prompt, length, **settings):
        start = row(prompt, noisy_tokens(12, SIZE, length=length))
        model._sample_prior = lambda **unused: torch.cat([start[0], tail[start.shape[1] :]])[None]
        return model.generate(row(prompt), max_length=length, block_length=LENGTH, steps=STEPS, **settings)[0, -length:]

    for prompt in PROMPTS:
        ids = row(prompt, noisy_tokens(12, SIZE))
        noisy = torch.arange(ids.shape[1])[None] >= ids.shape[1] - LENGTH
        record["logits"].append(
            model(ids, attention_mask=noisy[..., None] >= noisy[:, None]).logits[0, -LENGTH:, COLUMNS]
        )
        record["adaptive"].append(generate(prompt, 2 * LENGTH, sampling_method="adaptive", temperature=0.0))

    laws = []
    with patch("torch.multinomial", lambda p, num_samples: laws.append(p) or p.topk(2).indices[:, 1:]):
        generate(PROMPTS[0], LENGTH, temperature=0.7, top_k=200)
    states = [noisy_tokens(12, SIZE), *(p.topk(2).indices[:, 1] for p in laws)]
    record["steps"] = [step_record(step, states[step], p) for step, p in enumerate(laws)]
    ids = torch.arange(8)[None]
    record["probe"] = model(ids, attention_mask=(ids >= 4)[..., None] >= (ids >= 4)[:, None]).logits[0].diagonal()
    return record


def dit_record(config, shapes, network, z, step=None, steps=STEPS):
    """`network` maps ids and σ to logits, and `step` maps ids, τ and the next τ to probabilities."""
    sigma = -torch.log1p(-0.999 * TIMES[2:3])
    logits = [network(row(prompt, z), sigma)[0, -LENGTH:, COLUMNS] for prompt in PROMPTS]
    ends = [*TIMES[1:].view(-1, 1, 1), None]
    laws = [step(row(PROMPTS[0], z), TIMES[index].view(1, 1), ends[index]) for index in range(steps if step else 0)]
    steps = [step_record(index, z, p[0, -LENGTH:]) for index, p in enumerate(laws)]
    return {"config": config, "shapes": shapes, "logits": logits, "steps": steps}


def posterior_step(network, posterior, alpha):
    def step(ids, t, s):
        alpha_t, alpha_s = alpha(t)[..., None], torch.ones(1, 1, 1) if s is None else alpha(s)[..., None]
        return posterior(network(ids, -alpha_t.log().view(1)).double().softmax(-1), ids, alpha_s, alpha_t)

    return step


def duo(folder):
    package("duo", folder / "models")
    model = import_module("duo.dit").DIT({"model": DIT_TRAINING, "algo": {"causal_attention": False}}, SIZE + 1)
    config = {"model_type": "DUO", "vocab_size": SIZE + 1, **DIT, "cond_dim": 129, "causal": False}
    sampling = SimpleNamespace(sampling=SimpleNamespace(use_float64=True))
    owner = SimpleNamespace(config=sampling, vocab_size=SIZE + 1, dtype=torch.float32, device="cpu")
    source = folder / "algo.py"
    posterior = partial(
        lifted(source, "DUO_BASE", trainer_base=SimpleNamespace(UniformState=object))._posterior_from_x0, owner
    )
    noise = lifted(folder / "trainer_base.py", "LogLinear")(1e-3)
    step = posterior_step(model, posterior, lambda t: noise(t)[1])
    return dit_record(config, randomise(model, "backbone."), model, noisy_tokens(12, SIZE), step, STEPS + 1)


def udlm(folder):
    package("udlm", folder / "models/hf")
    module = import_module("udlm.modeling_udlm")
    model = module.UDLM(module.UDLMConfig(vocab_size=SIZE, **DIT))
    network = partial(model, return_dict=False)
    owner = SimpleNamespace(vocab_size=SIZE, diffusion="uniform", limiting_distribution=torch.full((SIZE,), 1 / SIZE))
    posterior = partial(lifted(folder / "diffusion.py", "_compute_posterior"), owner)
    noise = lifted(folder / "noise_schedule.py", "LogLinearNoise", Noise=torch.nn.Module)()
    step = posterior_step(network, posterior, lambda t: (-noise.total_noise(t)).exp())
    return dit_record(model.config.to_diff_dict(), randomise(model), network, noisy_tokens(12, SIZE), step)


def mdlm(folder):
    package("mdlm", folder / "models")
    model, source = import_module("mdlm.dit").DIT({"model": DIT_TRAINING}, SIZE + 1), folder / "diffusion.py"
    loglinear = SimpleNamespace(noise=SimpleNamespace(type="loglinear"))
    owner = SimpleNamespace(config=loglinear, noise=lambda t: (t, None), mask_index=SIZE, neg_infinity=-1e6)

    def network(ids, sigma):
        return model(ids, torch.zeros(1))

    owner.forward = lambda ids, sigma: lifted(source, "_subs_parameterization")(owner, network(ids, sigma), ids)

    def step(ids, t, s):
        weights = []
        update = lifted(source, "_ddpm_caching_update", _sample_categorical=lambda q: weights.append(q) or ids)
        update(owner, ids, t, float(t - s))
        p = weights[0] / weights[0].sum(-1, keepdim=True)
        return p.where((ids == SIZE)[..., None], torch.eye(SIZE + 1)[ids])  # it copies revealed tokens after the draw

    config = {"model_type": "mdlm", "vocab_size": SIZE + 1, **DIT, "time_conditioning": False}
    return dit_record(config, randomise(model, "backbone."), network, noisy_tokens(12, SIZE, SIZE), step)


def sedd(folder):
    sys.path.insert(0, str(folder))
    sampling, graph_lib, noise_lib = map(import_module, ("sampling", "graph_lib", "noise_lib"))
    config = {"tokens": SIZE, "graph": {"type": "absorb"}, "noise": {"type": "loglinear"}, "model": DIT_TRAINING}
    model, graph, noise = import_module("model").SEDD(config), graph_lib.Absorbing(SIZE), noise_lib.LogLinearNoise()
    score = sampling.mutils.get_score_fn(model, sampling=True)

    def step(predictor, ids, t, s):
        with (
            patch.object(sampling, "sample_categorical", torch.clone),
            patch.object(graph_lib, "sample_categorical", torch.clone),
        ):
            if s is None:
                p = torch.nn.functional.pad(sampling.Denoiser(graph, noise).update_fn(score, ids, t), (0, 1))
            else:
                p = predictor(graph, noise).update_fn(score, ids, t, float(t - s))
        return p.relu() / p.relu().sum(-1, keepdim=True)  # a negative weight never wins its draw

    shapes, z = randomise(model), noisy_tokens(12, SIZE, SIZE)
    analytic, euler = (
        dit_record(config, shapes, model, z, partial(step, each), STEPS + 1)
        for each in (sampling.AnalyticPredictor, sampling.EulerPredictor)
    )
    return analytic | {"euler_steps": euler["steps"]}


def bd3lm(folder):
    package("bd3lm", folder / "models/hf")
    module, block = import_module("bd3lm.modeling_bd3lm"), 4
    model = module.BD3LM(module.BD3LMConfig(block, SIZE + 1, attn_backend="sdpa", **DIT))

    def network(ids, sigma):
        whole_blocks = torch.nn.functional.pad(ids, (0, -ids.shape[1] % block), value=SIZE)
        return model(whole_blocks, sigma, sample_mode=True, return_dict=False)[:, : ids.shape[1]]

    record = dit_record(model.config.to_diff_dict(), randomise(model), network, noisy_tokens(12, SIZE, SIZE))
    owner = SimpleNamespace(config=SimpleNamespace(sampling=SimpleNamespace(nucleus_p=0.9)), block_size=6)
    p = (2 * inputs.normal("nucleus", 1, 6, 7)).softmax(-1)
    return record | {"nucleus": lifted(folder / "diffusion.py", "_nucleus_sample")(owner, p)[0]}


def llada_model(folder):
    package("llada", folder / "dllm/pipelines/llada/models")
    module = import_module("llada.modeling_llada")
    sizes = {"d_model": 16, "n_heads": 2, "n_kv_heads": 2, "n_layers": 2, "mlp_hidden_size": 24}
    kind = {"block_type": "llama", "activation_type": "silu", "layer_norm_type": "rms", "rope": True}
    tokens = {"vocab_size": SIZE, "embedding_size": SIZE, "mask_token_id": 3, "eos_token_id": 1, "pad_token_id": 2}
    settings = {"weight_tying": False, "rope_theta": 500.0, "max_sequence_length": 256, "input_emb_norm": True}
    config = module.LLaDAConfig(**sizes, **kind, **tokens, **settings, init_device="cpu")
    model = module.LLaDAModelLM(config, module.LLaDAModel(module.create_model_config_from_pretrained_config(config)))
    return model, randomise(model)


def asked(prompt, template):
    messages = [{"role": "user", "content": prompt}]
    return inputs.tokenizer(template).apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")


def without_mask(model):
    """A trained model never predicts its mask, and the samplers count on that."""
    model.register_forward_hook(lambda module, arguments, output: output.logits[..., 3].fill_(-1e9) is None or output)
    return model


def llada(folder):
    (model, shapes), z = llada_model(folder), noisy_tokens(12, SIZE, 3)[None]
    rows = [torch.cat([asked(prompt, inputs.HEADER_TEMPLATE), z], 1) for prompt in PROMPTS]
    logits = [model(ids).logits[0, -LENGTH:, COLUMNS] for ids in rows]
    return {"config": model.config.to_diff_dict(), "shapes": shapes, "logits": logits}


def llada_sampler(folder):
    source, model = folder / "generate.py", without_mask(llada_model(folder.with_name("dllm"))[0])
    helpers = {name: lifted(source, name) for name in ("add_gumbel_noise", "get_num_transfer_tokens")}
    generate = lifted(source, "generate", np=import_module("numpy"), **helpers)
    settings = {"steps": 6, "gen_length": 14, "block_length": 7, "mask_id": 3}
    prompts = [asked(prompt, inputs.HEADER_TEMPLATE) for prompt in PROMPTS]
    return {
        f"guidance {scale}": [
            generate(model, ids, torch.ones_like(ids), cfg_scale=scale, **settings)[0, -14:] for ids in prompts
        ]
        for scale in (0, 2)
    }


def dream(folder):
    package("dream", folder / "dllm/pipelines/dream/models")
    module = import_module("dream.modeling_dream")
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = module.DreamConfig(SIZE, **sizes, num_key_value_heads=1, rope_theta=500.0, mask_token_id=3, pad_token_id=2)
    model, z = module.DreamModel(config), noisy_tokens(12, SIZE, 3)[None]
    record = {"config": config.to_diff_dict(), "shapes": randomise(model)}
    prompts = [asked(prompt, inputs.CHATML_TEMPLATE) for prompt in PROMPTS]
    record["logits"] = [model(torch.cat([ids, z], 1)).logits[0, -LENGTH - 1 : -1, COLUMNS] for ids in prompts]
    without_mask(model)
    for rule in ("maskgit_plus", "topk_margin", "entropy"):
        settings = {"max_new_tokens": 11, "steps": 4, "alg": rule, "mask_token_id": 3, "top_k": 50}
        record[rule] = [
            model.diffusion_generate(ids, module.DreamGenerationConfig(**settings))[0, -11:] for ids in prompts
        ]
    return record


def fudoki(folder):
    sys.path.insert(0, str(folder))
    module, vq = (import_module(f"fudoki.janus.models.{name}") for name in ("modeling_vlm", "vq_model"))
    solvers, codes = import_module("flow_matching.solver.discrete_solver"), 60

    def small_vq():
        model = vq.VQ_16(codebook_size=codes, z_channels=4)
        model.encoder, model.decoder = torch.nn.Linear(1, 1), vq.Decoder(z_channels=4, ch=32)
        return model

    def aligner(width):
        return {
            "cls": "MlpProjector",
            "params": {"projector_type": "mlp_gelu", "depth": 2, "input_dim": width, "n_embed": 16},
        }

    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = {
        "model_type": "multi_modality",
        "language_config": {"model_type": "llama", "vocab_size": 102400, **sizes},
        "vision_config": {"cls": "CLIPVisionTower", "params": {}},
        "aligner_config": aligner(4),
        "gen_aligner_config": aligner(8),
        "gen_vision_config": {"cls": "VQ-16", "params": {"image_token_size": codes, "n_embed": 8}},
        "gen_head_config": {
            "cls": "vision_head",
            "params": {"image_token_size": codes, "image_token_embed": 12, "n_embed": 16},
        },
    }
    module.CLIPVisionTower, vq.VQ_models["VQ-16"] = partial(torch.nn.Linear, 1, 1), small_vq
    model, z = module.MultiModalityCausalLM(module.MultiModalityConfig(**config)), noisy_tokens(0, codes)
    record = {"config": config, "shapes": randomise(model), "logits": [], "steps": []}
    template = import_module("fudoki.janus.models").VLChatProcessor.apply_sft_template_for_multi_turn_prompts

    def laid_out(prompt):
        turns = [{"role": "User", "content": prompt}, {"role": "Assistant", "content": ""}]
        opening = row(template(None, turns, "fudoki", "") + "<begin_of_image>")[0].tolist()
        ids = torch.tensor([[*opening, *z, TOKENS.index("<end_of_image>"), 2, 2]])
        places = torch.arange(ids.shape[1])[None]
        return ids, {
            "text_token_mask": (places > 0) & (places < len(opening) - 1),
            "image_token_mask": (places >= len(opening)) & (places < len(opening) + LENGTH),
            "attention_mask": ids != 2,
            "generation_or_understanding_mask": torch.ones(1, 1),
        }

    for ids, layout in map(laid_out, PROMPTS):
        record["logits"].append(model(ids, layout)[0][layout["image_token_mask"]][:, COLUMNS])

    vectors = torch.nn.Embedding.from_pretrained(inputs.normal("image_embedding", codes, 8))
    with patch.object(solvers.MixtureDiscreteSoftmaxProbPath, "get_embedding", lambda *unused: vectors):
        path = solvers.MixtureDiscreteSoftmaxProbPath("image", "")
    guided = import_module("fudoki.eval_loop").CFGScaledModel(model, "generation")
    solver = solvers.MixtureDiscreteSoftmaxEulerSolver(guided, None, path, 102400, codes)

    class Uniforms:
        """Notes the jump probabilities that it is compared with, and lets every position jump."""

        def __lt__(self, jump):
            seen.append(jump[0])
            return torch.ones_like(jump, dtype=torch.bool)

    for step in (1, 2):
        seen, (ids, layout) = [], laid_out(PROMPTS[0])
        with (
            patch("torch.rand", lambda **unused: Uniforms()),
            patch.object(solvers, "categorical", lambda p, seen=seen: seen.append(p) or p.argmax(-1)),
        ):
            solver.sample(ids, 1 / STEPS, time_grid=torch.tensor([step / STEPS, 1]), datainfo=layout, cfg_scale=5.0)
        prediction, jump, u = seen[:3]
        p = jump[:, None] * u / u.sum(1, keepdim=True).clamp_min(1e-30) + (1 - jump[:, None]) * torch.eye(codes)[z]
        record["steps"].append(step_record(step, z, p))
    record["guided"] = prediction[layout["image_token_mask"]].log()[:, COLUMNS]
    record["pixels"] = model.gen_vision_model.decode_code(z[None], [1, 8, 2, 2])[0, :, ::8, ::8]
    return record
