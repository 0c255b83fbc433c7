"""Ranks, kills and many jobs, through the command: `python -m benchmarks.long_runs [ranks] [kills] [jobs]`."""

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FIT = [sys.executable, "-m", "ddno_lightning", "fit", "--config=digits", "--trainer.accelerator=cpu"]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def fit(folder, *flags, **environment):
    began = time.perf_counter()
    subprocess.run([*FIT, *flags, f"--output={folder}"], check=True, env=os.environ | environment, **QUIET)
    return json.loads((folder / "summary.json").read_text()) | {"whole": time.perf_counter() - began}


def outcomes(folder):
    lines = map(json.loads, (folder / "results.jsonl").read_text().splitlines())
    return [{key: value for key, value in line.items() if key != "seconds"} for line in lines]


def ranks(root):
    flags = ["--data.batch_size=1", "--data.samples_per_prompt=2", "--model.iterations=30"]
    one, two = (fit(root / str(n), *flags, f"--trainer.devices={n}", OMP_NUM_THREADS="1") for n in (1, 2))
    for key, label in (("seconds", "without start-up"), ("whole", "as a command")):
        print(f"One rank {one[key]:.1f} s, two {two[key]:.1f} s, {label}: {one[key] / two[key]:.2f} times as fast")
    print("The same results:", outcomes(root / "1") == outcomes(root / "2"))


def kills(root, count=20):
    flags = ["--data.batch_size=4", "--data.samples_per_prompt=8", "--model.iterations=12", "--checkpoint_seconds=0.1"]
    folder, generator = root / "killed", random.Random(0)
    span, finished = fit(root / "whole", *flags)["seconds"] / count, []
    for _ in range(count):
        began = time.time()
        run = subprocess.Popen([*FIT, *flags, f"--output={folder}"], **QUIET)
        # Most of a short run is start-up, so the random wait begins once the work has.
        while not (folder / "config.yaml").exists() or (folder / "config.yaml").stat().st_mtime < began:
            time.sleep(0.01)
        time.sleep(generator.uniform(0, 1.2 * span))
        run.kill()
        assert run.wait() == -signal.SIGKILL, "The run ended before it was killed."
        finished.append(len(outcomes(folder)) if (folder / "results.jsonl").exists() else 0)  # a torn line would raise
    fit(folder, *flags)
    print(f"Jobs finished at each of {count} kills: {finished}")
    print("The results of an unbroken run:", outcomes(folder) == outcomes(root / "whole"))


def jobs(root):
    for count in (1_000, 10_000):
        flags = ["--model.iterations=2", "--model.sampler.steps=2", f"--data.samples_per_prompt={count // 8}"]
        run = fit(root / f"jobs-{count}", *flags)
        size = (root / f"jobs-{count}" / "report.html").stat().st_size
        print(
            f"{count:6} jobs: {1000 * run['seconds'] / count:.2f} ms each, {run['whole']:.0f} s as a command, "
            f"{run['peak_memory_bytes'] / 2**20:.0f} MiB, a report of {size / 1024:.0f} KiB"
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or ["ranks", "kills", "jobs"]:
        with tempfile.TemporaryDirectory() as scratch:
            {"ranks": ranks, "kills": kills, "jobs": jobs}[name](Path(scratch))
