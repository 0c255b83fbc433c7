import csv
import json
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from PIL import Image

from ddno_lightning.backbones import MaskedLM
from ddno_lightning.cli import main
from ddno_lightning.fit import FitCLI
from ddno_lightning.recipes import packaged_recipes
from ddno_lightning.rewards import DigitReader

DIGITS = ["--config", "digits", "--model.iterations=3", "--model.sampler.steps=2"]
RECIPES = [name for name in packaged_recipes() if "/" not in name]
OVERLAYS = [name for name in packaged_recipes() if name.startswith("methods/")]


def fit(*flags, output="out"):
    main(["fit", *flags, "--output", output])
    return [json.loads(line) for line in Path(output, "results.jsonl").read_text().splitlines()]


def refusal(*flags):
    with pytest.raises(SystemExit) as stop:
        fit(*flags)
    assert len(stop.value.code) < 500
    return stop.value.code


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("overlay", OVERLAYS)
def test_an_overlay_swaps_the_method_and_keeps_the_rest(recipe, overlay):
    plain, laid = (FitCLI(flags).config.model for flags in (["-c", recipe], ["-c", recipe, "-c", overlay]))
    assert (plain.backbone, plain.reward, plain.guide) == (laid.backbone, laid.reward, laid.guide)
    assert (
        laid.method.class_path
        == yaml.safe_load(packaged_recipes()[overlay].read_text())["model"]["method"]["class_path"]
    )


def test_digits_writes_the_whole_folder():
    Path("p.txt").write_text("0042\n2027\n0042\n")
    rows = fit(*DIGITS, "--data.prompts=p.txt", "--data.samples_per_prompt=2", "--data.batch_size=4")
    assert [(row["prompt"], row["sample"]) for row in rows] == [
        (p, s) for p in ("0042", "2027", "0042") for s in (0, 1)
    ]
    assert len({tuple(row["tokens"]) for row in rows}) == 6

    classifier = DigitReader().prepare().classifier
    for row in rows:
        pixels = torch.tensor(np.asarray(Image.open(Path("out", row["image"])))) / 255
        assert (pixels * 16).round().flatten().tolist() == row["tokens"]
        read = torch.stack([classifier(tile.flatten()).softmax(-1) for tile in pixels.split(8, dim=1)])
        assert row["reward"] == pytest.approx(read[range(4), list(map(int, row["prompt"]))].prod().item(), rel=1e-3)
        assert row["reward"] >= row["initial_reward"]
        assert (row["method"], row["denoiser_calls"]) == ("initial_noise", 3 * 2 + 2)

    summary = json.loads(Path("out/summary.json").read_text())
    assert (summary["format_version"], summary["jobs"]) == (1, 6)
    assert summary["mean_reward"] == pytest.approx(sum(row["reward"] for row in rows) / 6)
    assert summary["seconds"] >= sum(row["seconds"] for row in rows) > 0
    assert len(list(Path("out/noise").iterdir())) == 6
    assert Path("out/report.html").read_text().count("data:image/png") == 2 * 6 + 1


def test_the_saved_config_runs_again_to_the_same_results():
    first = fit(*DIGITS, "--seed_everything=true")
    again = fit("--config=out/config.yaml", output="again")
    assert [row["tokens"] for row in first] == [row["tokens"] for row in again]
    assert first[0]["tokens"] != fit(*DIGITS, output="seed 0")[0]["tokens"]


def test_jobs_that_end_out_of_order_are_written_in_input_order():
    rows = fit(*DIGITS, "-c", "methods/path_noise", "--model.iterations=40", "--model.target_reward=0.5")
    assert [row["job"] for row in rows] == list(range(8))
    assert [row["best_iteration"] for row in rows] != sorted(row["best_iteration"] for row in rows)


def test_topic_runs_and_users_text_stays_text(tiny_topic):
    Path("p.jsonl").write_text(json.dumps({"prompt": "<script>x</script>", "topic": "<b>{a}"}))
    (row,) = fit(*tiny_topic, "--data.prompts=p.jsonl", "--model.iterations=7")
    assert row["fields"] == {"topic": "<b>{a}"}
    assert len(row["tokens"]) >= 16
    assert row["text"].endswith(".")
    assert row["reward"] == row["sampler_reward"]
    page = Path("out/report.html").read_text()
    assert "&lt;script&gt;x" in page
    assert "<script>" not in page


def test_a_users_callbacks_and_logger_join_ours():
    callback = {"class_path": "EarlyStopping", "init_args": {"monitor": "reward/best", "mode": "max"}}
    logger = {"class_path": "CSVLogger", "init_args": {"save_dir": "logs"}}
    rows = fit(*DIGITS, f"--trainer.callbacks=[{json.dumps(callback)}]", f"--trainer.logger={json.dumps(logger)}")
    logged = list(csv.DictReader(next(Path("logs").rglob("metrics.csv")).read_text().splitlines()))
    assert len(logged) == 3
    assert float(logged[-1]["reward/best"]) == pytest.approx(sum(row["reward"] for row in rows) / len(rows))
    assert float(logged[0]["kl"]) > 0


def test_bfloat16_reaches_the_backbone_alone():
    cli = FitCLI([*DIGITS, "--trainer.precision=bf16-mixed", "--trainer.accelerator=cpu"])
    assert all(result.reward is not None and not result.notes for result in cli.fit(None))
    assert next(cli.model.task.backbone.parameters()).dtype == torch.bfloat16
    assert next(cli.model.task.reward.parameters()).dtype == torch.float32


@pytest.mark.parametrize("name", ["results.jsonl", "config.yaml", "images"])
def test_files_that_are_no_runs_are_never_overwritten(name):
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    assert f"holds a {name} that is no run's" in refusal(*DIGITS)
    assert [path.read_text() for path in Path("out").iterdir()] == ["mine"]


def test_runs_without_an_output_get_a_folder_each(capsys):
    main(["fit", *DIGITS])
    main(["fit", *DIGITS])
    assert sorted(path.parent.name for path in Path("runs").glob("*/report.html")) == ["digits-1", "digits-2"]
    assert "digits-2" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--data.prompts=gone.txt"], "gone.txt does not exist"),
        (["--data.prompts=empty.txt"], "empty.txt holds no prompts"),
        (["--data.prompts=bare.txt"], "bare.txt, line 1 has no 'topic' field"),
        (["--config=topics"], "neither a file nor a recipe"),
        (["--model.iterations=0"], "iterations must be above zero"),
        (["--model.iterations=many"], "model.iterations"),
        (["--model.iteration=3"], "model.iteration"),
        (["--model.reward=nowhere.Reward"], "nowhere"),
        (["--model.sampler.top_p=2"], "top_p must be"),
        (["--model.reward.hypothesis=About {"], "malformed"),
        (["--data.batch_size=0"], "batch_size must be above zero"),
        (["--seed_everything=-1"], "seed_everything"),
        (["--trainer.accelerator=abacus"], "abacus"),
    ],
    ids=str,
)
def test_wrong_input_ends_before_any_model_loads(flags, message, monkeypatch):
    monkeypatch.setattr(MaskedLM, "load", lambda self: pytest.fail("The backbone loaded."))
    Path("empty.txt").write_text("\n")
    Path("bare.txt").write_text("A prompt with no topic\n")
    assert message in refusal("--config=topic", *flags)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--data.prompts=long.jsonl", "long.jsonl, line 1: the prompt has 200 tokens"),
        ("--config=methods/initial_noise", "needs a uniform-noise model"),
        ("--model.backbone.name=./no/such/folder", "Cannot load the model './no/such/folder'"),
        ("--model.reward.name=.", "Cannot load the model '.'"),
    ],
)
def test_what_only_a_model_can_tell_is_refused_before_any_job(flag, message, tiny_topic):
    Path("long.jsonl").write_text(json.dumps({"prompt": "The" + " the" * 199, "topic": "cat"}))
    assert message in refusal(*tiny_topic, flag)
    assert not Path("out").exists()
