"""The documented examples, run as they are written."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from ddno_lightning import recipes

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("method", ["initial_noise", "path_noise"])
def test_a_users_own_denoiser_and_reward_run_from_their_own_folder(method):
    Path("own.py").write_text(blocks("docs/extending.md", "python")[0])
    Path("own.yaml").write_text(blocks("docs/extending.md", "yaml")[0])
    command = [Path(sys.executable).with_name("ddno"), "fit", "-c", "own.yaml", "-c", f"methods/{method}"]
    subprocess.run([*command, "--data.samples_per_prompt=4", "--output=out"], check=True)
    summary = json.loads(Path("out/summary.json").read_text())
    assert summary["mean_reward"] > 2 * summary["mean_initial_reward"]


def test_the_readme_steers_with_a_users_own_reward(checkpoints):
    recipe = yaml.safe_load(recipes.find_recipe("topic").read_text())
    recipe["model"]["backbone"]["init_args"]["name"] = checkpoints["roberta"]
    recipe["model"]["fluency"]["init_args"] = {"name": checkpoints["causal"]}
    Path("topic").write_text(yaml.safe_dump(recipe))  # a file comes before the packaged recipe of its name
    names = {}
    exec(blocks("README.md", "python")[0], names)
    assert names["result"].reward > names["result"].initial_reward


def test_the_python_example_draws_a_picture():
    names = {}
    exec(blocks("docs/usage.md", "python")[0], names)
    assert Path("2027.png").is_file()
    assert names["results"][0].reward > 0.5
