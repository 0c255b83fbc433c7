"""The commands that read runs back: replay, evaluate and compare."""

import json
from pathlib import Path

import pytest

from ddno_lightning import steer
from ddno_lightning.callbacks import Evaluate
from ddno_lightning.cli import main
from ddno_lightning.evaluation import TokenEntropy
from ddno_lightning.storage.folder import OutputFolder

DIGITS = ["--config=digits", "--model.iterations=4", "--model.sampler.steps=4", '--data.prompts=["0042", "2027"]']
COMPARE = ["compare", *DIGITS, "--seeds=2", "--output=out", "--methods", "path_noise", "best_of_n:3"]


def test_a_folder_reads_back_as_it_was_written():
    written = steer("digits", ["0042", "0042"], output="out", iterations=3, sampler={"steps": 2})
    for before, after in zip(written, OutputFolder(Path("out")).read(), strict=True):
        assert before.job.key(0) == after.job.key(0)
        assert before.image.tobytes() == after.image.tobytes()
        assert vars(before) | {"job": 0, "image": 0} == vars(after) | {"job": 0, "image": 0}


@pytest.mark.parametrize(
    "overlay", ["methods/initial_noise", "methods/path_noise", "methods/mcmc", "ablations/zero_gumbel"]
)
def test_replay_with_unchanged_settings_gives_the_same_tokens(overlay, capsys):
    main(["fit", *DIGITS, f"--config={overlay}", "--output=out"])
    main(["replay", "out"])
    assert capsys.readouterr().out.count("the same tokens") == 2
    assert Path("out/replay.html").read_text().count("data:image/png") >= 8


@pytest.mark.parametrize("method", ["path_noise", "prompting"])
def test_replay_of_text_gives_the_same_tokens(method, tiny_topic, capsys):
    main(["fit", *tiny_topic, f"--config=methods/{method}", "--model.iterations=8", "--output=out"])
    main(["replay", "out"])
    main(["replay", "out", "--jobs", "1", "--steps", "2"])
    printed = capsys.readouterr().out
    assert printed.count("the same tokens") >= 4
    assert "job 1, real sampler, 2 steps" in printed


def test_replay_through_the_real_sampler_scores_the_sampler_reward(capsys):
    (result,) = steer("digits", ["0042"], output="out", iterations=4, sampler={"steps": 4})
    main(["replay", "out", "--real", "--steps", "4", "9"])
    same, longer = capsys.readouterr().out.splitlines()[:2]
    assert f"4 steps: reward {result.sampler_reward:.3g}," in same
    assert "real sampler, 9 steps" in longer
    assert "tokens differ" in longer


def test_replay_does_not_guess_at_objects_that_were_given_in_python():
    steer(["digits", "methods/best_of_n"], ["0042"], output="out", iterations=1, reward=lambda image: 1)
    with pytest.raises(SystemExit, match=r"model\.reward was a Python object"):
        main(["replay", "out"])


def test_evaluate_on_a_folder_agrees_with_the_callback():
    callback = Evaluate({"entropy": TokenEntropy()})
    steer("digits", output="out", iterations=2, sampler={"steps": 2}, trainer={"callbacks": [callback]})
    main(["evaluate", "out", '--evaluation={"entropy": {"class_path": "TokenEntropy"}}'])
    figures = json.loads(Path("out/evaluation.json").read_text())
    assert figures["entropy"] == callback.estimates["entropy"]._asdict()
    assert figures["entropy"]["low"] < figures["entropy"]["mean"] < figures["entropy"]["high"]


def test_compare_gives_rivals_their_time_and_keeps_finished_runs():
    main(COMPARE)
    rows = json.loads(Path("out/comparison.json").read_text())
    assert list(rows) == ["unsteered", "path_noise", "best_of_n", "best_of_n, 3× time"]
    seconds = {label: row["seconds"]["mean"] for label, row in rows.items()}
    assert seconds["best_of_n"] >= seconds["path_noise"] <= seconds["best_of_n, 3× time"] / 3
    summaries = [json.loads(path.read_text()) for path in Path("out").glob("path_noise/seed-*/summary.json")]
    assert rows["path_noise"]["reward"]["mean"] == pytest.approx(sum(each["mean_reward"] for each in summaries) / 2)
    assert "judge" in Path("out/comparison.html").read_text()

    kept = {path: path.stat().st_mtime_ns for path in Path("out").rglob("results.jsonl")}
    main([*COMPARE, "smc", "--seeds=3"])
    assert {path: path.stat().st_mtime_ns for path in kept} == kept
    assert "smc" in json.loads(Path("out/comparison.json").read_text())
    main([*COMPARE[:-1], "best_of_n:4", "--seeds=1"])
    assert Path("out/best_of_n/seed-0-set-aside-1/results.jsonl").is_file()
    for flag, cause in [("--model.sampler.top_k=3", "model.sampler"), ('--data.prompts=["1111"]', "its jobs")]:
        with pytest.raises(SystemExit, match=f"differs in {cause}"):
            main([*COMPARE, flag])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["replay", "nowhere"], "no output folder"),
        (["evaluate", "."], "no output folder"),
        ([*COMPARE, "annealing"], "neither a file nor a recipe"),
        ([*COMPARE, "prompting"], "nothing to add"),
    ],
)
def test_wrong_input_is_refused_before_any_run(arguments, message):
    with pytest.raises(SystemExit, match=message):
        main(arguments)
    assert not Path("out").exists()
