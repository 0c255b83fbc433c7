"""One iteration of the paper's method on `synthetic`, beside the literal algorithm and a plain sample.

Run `python -m benchmarks.iteration` in the checkout. Any flag of `ddno fit` may follow. Each contender has a
process of its own, so that peak memory is its alone.
"""

import multiprocessing
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import torch

from ddno_lightning.callbacks.summary import peak_memory_bytes
from ddno_lightning.fit import FitCLI
from ddno_lightning.methods import Batch, BestOfN, Budget, Search
from ddno_lightning.rewards import Samples
from tests import literal

# After one that warms up. The literal algorithm is too slow, and steady enough, to need more.
TIMED_ITERATIONS = {"plain sample": 3, "tuned": 3, "literal": 1}


def product_iteration(cli, method):
    batch = Batch(cli.datamodule.jobs)
    return lambda: batch.step(cli.model.task, method, Budget(1000))


def literal_iteration(cli):
    task, method, (job,) = cli.model.task, cli.model.method, cli.datamodule.jobs
    search = Search(job)
    search.key = job.key(task.seed)
    logits = method.begin(task, search).initial.logits.detach()[None].requires_grad_()
    noise = task.base_noise([search])
    epsilons = literal.fixed_gumbel(noise, task.sampler.steps, task.backbone.vocab_size)
    optimizer = torch.optim.Adam([logits], lr=method.learning_rate)
    return lambda: literal.algorithm_3_step(
        lambda logits: literal.algorithm_2(task.backbone, task.sampler, method.relaxation, logits, noise, epsilons),
        lambda x: task.reward(Samples([job], x.argmax(-1), task.backbone, x)),
        logits,
        optimizer,
        beta=1.0,
        kl_weight=method.kl_weight,
        clip_norm=method.clip_norm,
    )


def measure(contender, flags):
    cli = FitCLI(["--config=synthetic", *flags])
    cli.model.load(cli.datamodule.jobs, cli.trainer)
    if contender == "literal":
        iterate = literal_iteration(cli)
    else:
        iterate = product_iteration(cli, cli.model.method if contender == "tuned" else BestOfN())
    seconds = []
    for _ in range(1 + TIMED_ITERATIONS[contender]):
        began = time.perf_counter()
        iterate()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds[1:]), peak_memory_bytes()


def main():
    seconds, memory = {}, {}
    for contender in TIMED_ITERATIONS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds[contender], memory[contender] = pool.submit(measure, contender, sys.argv[1:]).result()
        print(f"{contender:14}{seconds[contender]:7.2f} s{memory[contender] / 2**30:7.2f} GiB", flush=True)
    print(f"literal / tuned, time:   {seconds['literal'] / seconds['tuned']:.2f}")
    print(f"tuned / literal, memory: {memory['tuned'] / memory['literal']:.2f}")
    print(f"tuned / plain, time:     {seconds['tuned'] / seconds['plain sample']:.2f}")


if __name__ == "__main__":
    main()
