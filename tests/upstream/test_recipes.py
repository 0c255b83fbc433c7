"""The paper's recipes and every model's, on tiny checkpoints."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import yaml
from PIL import Image

from ddno_lightning import InputError, steer
from ddno_lightning.cli import main
from ddno_lightning.fit import FitCLI
from ddno_lightning.methods import MCMC, SMC, BestOfN, InitialNoise, PathNoise, RewardGuidance, Search
from ddno_lightning.recipes import find_recipe, packaged_recipes
from ddno_lightning.rewards import Linear
from ddno_lightning.samplers import Adaptive, Ancestral, Confidence, EntropyBound, Unmasking
from tests.toys import Count, run, toy_backbone
from tests.upstream import adapters
from tests.upstream.published import recorded, weights_of, write


@pytest.fixture
def tiny(checkpoints, published, tmp_path):
    """Gives the flags that run a recipe on tiny checkpoints."""
    gidd = tmp_path / "gidd"  # with room for the recipes' prompts
    write(gidd, recorded("gidd")["config"] | {"max_position_embeddings": 96}, weights_of(recorded("gidd")))
    shutil.copytree(published["tokenizer"], gidd, dirs_exist_ok=True)

    def model(kind, **settings):
        return {"class_path": f"ddno_lightning.{kind}", "init_args": settings}

    hps = model("rewards.HPS", name=published["hps"], architecture="tiny-clip")
    perplexity = {"perplexity": model("evaluation.GenerativePerplexity", name=checkpoints["causal"])}
    detector = model("evaluation.ApproximateGenEval", detector=published["detector"], colour_model=published["clip"])
    text = {"backbone": {"init_args": {"name": str(gidd), "length": 6}}, "sampler": {"init_args": {"steps": 8}}}
    overlays = {
        "paper/topic": {
            "model": text | {"reward": {"init_args": {"name": checkpoints["nli"]}}},
            "evaluation": perplexity,
        },
        "paper/reasoning": {
            "model": text | {"reward": {"init_args": {"name": published["qrm"]}}},
            "evaluation": perplexity,
        },
        "paper/geneval": {
            "model": {
                "backbone": {"init_args": adapters.settings("fudoki", published)},
                "sampler": {"init_args": {"steps": 4}},
                "reward": {"init_args": {"rewards": [model("rewards.NVILA", name=published["nvila"]), hps]}},
            },
            "evaluation": {"approximate GenEval": detector},
        },
        "models/fudoki": {"model": {"backbone": {"init_args": adapters.settings("fudoki", published)}, "reward": hps}},
    }
    roles = {"reward": "nli", "guide": "encoder", "fluency": "causal"}
    scorers = {role: {"init_args": {"name": checkpoints[name]}} for role, name in roles.items()}

    def flags(recipe):
        name, overlay = recipe.removeprefix("models/"), overlays.get(recipe)
        if overlay is None:
            backbone = (
                {"name": checkpoints[name], "length": 4} if name == "causal" else adapters.settings(name, published)
            )
            prompts = [{"prompt": "A cat", "topic": "music"}]
            overlay = {"model": scorers | {"backbone": {"init_args": backbone}}, "data": {"prompts": prompts}}
        Path("tiny.yaml").write_text(yaml.safe_dump(overlay))
        return [f"--config={recipe}", "--config=tiny.yaml", "--data.samples_per_prompt=1", "--model.iterations=2"]

    return flags


PAPER = ["paper/topic", "paper/reasoning", "paper/geneval"]


def results(folder):
    return [json.loads(line) for line in Path(folder, "results.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("recipe", PAPER + [name for name in packaged_recipes() if name.startswith("models/")])
def test_a_recipe_runs_and_replays(recipe, tiny, capsys):
    main(["fit", *tiny(recipe), "--output=out"])
    assert [(line["reward"] is None, line["notes"]) for line in results("out")] == [(False, [])] * len(results("out"))
    main(["replay", "out"])
    assert capsys.readouterr().out.count("the same tokens") == len(results("out"))


@pytest.mark.parametrize("recipe", PAPER)
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_the_rewards_gradient_moves_the_noise(recipe, precision, tiny):
    cli = FitCLI([*tiny(recipe), "--model.method.kl_weight=0", f"--trainer.precision={precision}"])
    cli.model.load(cli.datamodule.jobs, cli.trainer)
    task, method, search = cli.model.task, cli.model.method, Search(cli.datamodule.jobs[0])
    search.key, search.prompt = 1, search.job.prompt
    search.state = method.begin(task, search)
    before = search.state.initial.logits.detach().clone()
    method.iterate(task, [search])
    assert (search.state.initial.logits - before).abs().max() > 0.9 * method.learning_rate


@pytest.mark.parametrize("recipe", PAPER)
def test_a_recipes_optimiser_beats_its_shuffled_gradient_on_digits(recipe):
    method = yaml.safe_load(find_recipe(recipe).read_text())["model"]["method"]["init_args"]
    prompts = ["2027", "1948", "3141", "0565", "7083", "6629", "8350", "4712"]
    gains = []
    for shuffle in (False, True):
        found = steer("digits", prompts, method=method | {"shuffle_gradient": shuffle}, iterations=25)
        logs = torch.tensor([[each.initial_reward, each.reward] for each in found], dtype=torch.float64).log()
        gains.append(logs.diff().mean())
    assert gains[0] > gains[1] + 2 > 2


def test_the_logit_limit_holds():
    method, largest = InitialNoise(1.0, 0.1, kl_weight=0, logit_limit=1.5), []
    method.finish = lambda task, searches: largest.append(searches[0].state.initial.logits.abs().max())
    run(method, toy_backbone(), Adaptive(3), Count())
    assert largest == [1.5]


def test_compare_sweeps_iterations_within_one_run_and_other_flags_across_runs(tiny):
    sweeps = {"short": ("model.iterations", [1, 3]), "cfg": ("model.sampler.guidance_scale", [0.5, 2])}
    for name, (flag, values) in sweeps.items():
        Path(f"{name}.yaml").write_text(yaml.safe_dump({"sweep": {"flag": flag, "values": values}}))
    main(
        [
            "compare",
            *tiny("paper/topic"),
            "--methods",
            "short.yaml",
            "cfg.yaml",
            "--equal=iterations",
            "--seeds=1",
            "--output=out",
        ]
    )
    table = json.loads(Path("out/comparison.json").read_text())
    assert list(table) == ["unsteered", "short, iterations 1", "short, iterations 3", "cfg-0.5", "cfg-2"]
    assert [table[f"short, iterations {count}"]["reward calls"]["mean"] for count in (1, 3)] == [1, 3]
    assert FitCLI(["--config=out/cfg-2/seed-0/config.yaml"]).model.task.sampler.guidance_scale == 2


@pytest.mark.parametrize(
    ("recipe", "baseline", "method", "steps", "iterations"),
    [
        ("topic", "methods/best_of_n", BestOfN, 128, 300),
        ("reasoning", "methods/best_of_n", BestOfN, 128, 45),
        ("geneval", "methods/best_of_n", BestOfN, 50, 50),
        ("geneval", "methods/reward_guidance", RewardGuidance, 50, 2),
        ("geneval", "paper/baselines/base_model", BestOfN, 50, 1),
        ("geneval", "paper/baselines/cfg", BestOfN, 50, 1),
        ("geneval", "paper/baselines/surrogate", InitialNoise, 16, 1),
    ],
)
def test_a_baseline_has_the_papers_budget(recipe, baseline, method, steps, iterations):
    model = FitCLI([f"--config=paper/{recipe}", f"--config={baseline}"]).model
    assert (type(model.method), model.task.sampler.steps, model.budget.iterations) == (method, steps, iterations)


def test_geneval_lays_a_run_out_and_scores_it(tiny, capsys):
    mouse = {"tag": "single_object", "include": [{"class": "computer mouse", "count": 1}], "prompt": "a mouse"}
    horse = {"tag": "colors", "include": [{"class": "horse", "count": 1, "color": "red"}], "prompt": "a red horse"}
    Path("prompts.jsonl").write_text("".join(json.dumps(row) + "\n" for row in (mouse, horse, horse)))
    flags = ["--data.prompts=prompts.jsonl", "--data.samples_per_prompt=2", "--model.iterations=1", "--output=out"]
    main(["fit", *tiny("paper/geneval"), *flags])
    main(["geneval", "out", "--score"])
    for number, row in enumerate((mouse, horse, horse)):
        folder = Path(f"out/geneval/{number:05d}")
        assert json.loads((folder / "metadata.jsonl").read_text()) == row
        assert sorted(path.name for path in (folder / "samples").iterdir()) == ["0000.png", "0001.png"]
    assert (
        Image.open(folder / "samples/0001.png").tobytes() == Image.open(f"out/{results('out')[5]['image']}").tobytes()
    )
    assert json.loads(Path("out/approximate_geneval.json").read_text()) == {
        "single_object": 1,
        "colors": 0,
        "overall": 0.5,
    }
    assert "Approximate" in capsys.readouterr().out


def test_geneval_refuses_an_unfinished_run_and_other_prompts():
    settings = {"iterations": 1, "batch_size": 1, "output": "out"}
    steer("digits", ["2027", "0042"], trainer={"limit_train_batches": 1}, **settings)
    with pytest.raises(SystemExit, match="is unfinished"):
        main(["geneval", "out"])
    steer("digits", ["2027", "0042"], **settings)
    with pytest.raises(SystemExit, match="no 'tag' field"):
        main(["geneval", "out"])


SAMPLERS = {
    "gidd": Adaptive(3, block_length=2),
    "duo": Ancestral(3, block_length=2),
    "sedd": Ancestral(3),
    "bd3lm": Unmasking("random"),
    "llada": Confidence(2, block_length=3),
    "fudoki": Ancestral(3, guidance_scale=1),
    "diffusion_gemma": EntropyBound(3, bound=5),
}


@pytest.mark.parametrize("name", SAMPLERS)
@pytest.mark.parametrize(
    "method", [InitialNoise(), PathNoise(), RewardGuidance(), SMC(2), MCMC()], ids=lambda m: m.name
)
def test_every_method_that_applies_runs_whatever_the_batch(name, method, published):
    backbone = adapters.adapter(name, published).prepare()
    if isinstance(method, InitialNoise) and backbone.process.mask_id is not None:
        with pytest.raises(InputError, match="needs a uniform-noise model"):
            run(method, backbone, SAMPLERS[name], Linear())
        return
    together, alone = (run(method, backbone, SAMPLERS[name], Linear(), each, 3)[-1] for each in (["A cat", "b"], ["b"]))
    assert together.best.tokens.tolist() == alone.best.tokens.tolist()
    assert backbone.allowed[together.best.tokens].all()
    assert not together.notes


@pytest.mark.parametrize("name", ["gidd", "duo", "fudoki", "diffusion_gemma"])
def test_recomputing_steps_gives_the_same_gradient(name, published):
    backbone, gradients = adapters.adapter(name, published).prepare(), []
    for recompute in (False, True):
        method = InitialNoise(kl_weight=0, recompute=recompute)
        method._update = lambda search, is_ok: gradients.append(search.state.initial.logits.grad)
        run(method, backbone, SAMPLERS[name], Linear(), "a", 1)
    assert gradients[0].abs().max() > 0
    torch.testing.assert_close(*gradients)
