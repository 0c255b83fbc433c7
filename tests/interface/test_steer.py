import json
import math
from pathlib import Path

import lightning as L
import pytest

from ddno_lightning import InputError, steer
from ddno_lightning.cli import main
from ddno_lightning.methods import InitialNoise
from tests.toys import Count, toy_backbone


def test_python_and_the_command_agree():
    results = steer("digits", ["0042"], seed=3, iterations=3, sampler={"steps": 2})
    assert list(Path().iterdir()) == []
    Path("p.txt").write_text("0042")
    flags = "--data.prompts=p.txt --seed_everything=3 --model.iterations=3 --model.sampler.steps=2 --output=out"
    main(["fit", "--config=digits", *flags.split()])
    assert json.loads(Path("out/results.jsonl").read_text())["tokens"] == results[0].tokens


def test_a_function_of_the_image_is_a_reward():
    def ink_on_the_left(image):
        return sum(image.crop((0, 0, 16, 8)).tobytes()) / (128 * 255)

    (result,) = steer(["digits", "methods/path_noise"], [""], reward=ink_on_the_left, sampler={"steps": 4})
    assert result.reward == ink_on_the_left(result.image) > 1.3 * result.initial_reward


def test_the_modules_parameters_are_the_active_batchs_noise_alone():
    shapes = []

    class Watch(L.Callback):
        def on_train_batch_end(self, trainer, module, outputs, *_):
            shapes.append([tuple(weight.shape) for weight in module.state_dict().values()])

    settings = {"backbone": toy_backbone(), "reward": Count(), "method": InitialNoise(), "iterations": 2}
    steer(prompts=list("abc"), batch_size=2, trainer={"callbacks": [Watch()]}, **settings)
    assert [each for each in shapes if each] == [[(5, 7)] * 2, [(5, 7)]]


def test_a_reward_that_raises_loses_no_finished_job():
    def fragile(text, prompt):
        return 1 / (prompt != "c")

    with pytest.raises(InputError, match=r"Function raised ZeroDivisionError.*test_steer.py, line.*Prompt 3"):
        steer("methods/best_of_n", list("abc"), backbone=toy_backbone(), reward=fragile, batch_size=2, output="out")
    assert len(Path("out/results.jsonl").read_text().splitlines()) == 2
    assert json.loads(Path("out/summary.json").read_text())["unfinished_jobs"] == 1
    assert "1 jobs unfinished" in Path("out/report.html").read_text()


def test_a_job_with_no_finite_reward_is_written_as_null_with_a_note():
    def reward(text, prompt):
        return math.nan if prompt == "a" else 2.0

    steer("methods/best_of_n", list("ab"), backbone=toy_backbone(), reward=reward, iterations=2, output="out")
    first, second = map(json.loads, Path("out/results.jsonl").read_text().splitlines())
    assert (first["reward"], second["reward"], second["notes"]) == (None, 2.0, [])
    assert "NaN" in first["notes"][0]
    assert json.loads(Path("out/summary.json").read_text())["mean_reward"] == 2.0


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"iteratons": 3}, "iteratons"), ({"reward": Count}, "not a class"), ({"prompts": ["12"]}, "4 digits")],
)
def test_wrong_input_raises(settings, message):
    with pytest.raises(InputError, match=message):
        steer("digits", **settings)
