"""How often the real sampler gets all four digits right from the noise that the paper's method saved.

Run `python -m benchmarks.real_sampler FOLDER...` in the checkout, on output folders of the `digits` recipe.
"""

import sys
from pathlib import Path

from benchmarks.outside_rewards import SupportVectorJudge
from ddno_lightning.commands.finished_run import open_run
from ddno_lightning.commands.replay import replay
from ddno_lightning.noise import load_noise

if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parent))  # the runs name their judge as `outside_rewards`
    right = []
    for path in sys.argv[1:]:
        cli, folder, results = open_run(Path(path), [])
        task = cli.model.task
        task.reward = SupportVectorJudge().prepare()
        for result in results:
            noise = load_noise(folder.noise_of(result), task.backbone.device)
            right.append(replay(task, cli.model.method, result, noise, real=True, steps=None).reward)
    print(f"{sum(right) / len(right):.1%} of {len(right)} jobs")
