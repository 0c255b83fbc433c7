"""Each paper recipe's optimiser on the digits model: `python -m benchmarks.paper_optimisers`."""

from statistics import mean

import yaml

from ddno_lightning import steer
from ddno_lightning.recipes import find_recipe

VARIANTS = {"mean KL": {}, "shuffled": {"shuffle_gradient": True}, "summed KL": {"kl_reduction": "sum"}}

if __name__ == "__main__":
    for recipe in ("paper/topic", "paper/reasoning", "paper/geneval"):
        model = yaml.safe_load(find_recipe(recipe).read_text())["model"]
        for label, changes in VARIANTS.items():
            settings = {"method": model["method"]["init_args"] | changes, "iterations": model["iterations"]}
            results = steer("digits", samples_per_prompt=2, trainer={"enable_progress_bar": False}, **settings)
            before, after = (mean(getattr(each, key) for each in results) for key in ("initial_reward", "reward"))
            print(f"{recipe:17}{label:11}{before:.3f} to {after:.3f}", flush=True)
