"""Real processes, on the loopback address."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.upstream import adapters

DDNO = [sys.executable, "-m", "ddno_lightning"]
CPU = ["--trainer.accelerator=cpu", "--data.batch_size=1"]
DIGITS = ["fit", "--config=digits", "--model.sampler.steps=4", "--model.iterations=12", *CPU]
UNEVEN = [*DIGITS, "--model.target_reward=0.001", '--data.prompts=["0042", "2027", "1111", "9876", "5050"]']


@pytest.fixture(autouse=True)
def _one_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", next(name for _, name in socket.if_nameindex() if name.startswith("lo")))


def ddno(*arguments):
    subprocess.run([*DDNO, *arguments], check=True, timeout=300)


def lines(folder, keys=("prompt", "tokens", "denoiser_calls")):
    path = Path(folder, "results.jsonl")
    rows = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    return [[row[key] for key in keys] for row in rows]


def test_ranks_and_nodes_give_one_process_s_tokens():
    ddno(*UNEVEN, "--output=one")
    assert len({calls for *_, calls in lines("one")}) > 1  # the jobs stop at different iterations
    ddno(*UNEVEN, "--trainer.devices=2", "--trainer.strategy=ddp", "--output=ranks")
    assert lines("ranks") == lines("one")

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--master-addr=127.0.0.1"]
    job = [f"--master-port={port}", *DDNO[1:], *UNEVEN, "--trainer.num_nodes=2", "--output=nodes"]
    nodes = [subprocess.Popen([*torchrun, f"--node-rank={rank}", *job]) for rank in range(2)]
    assert [node.wait(300) for node in nodes] == [0, 0]
    assert lines("nodes") == lines("one")
    assert json.loads(Path("nodes/summary.json").read_text())["jobs"] == 5


def test_a_rank_with_no_job_ends_too():
    ddno(*DIGITS, '--data.prompts=["0042"]', "--trainer.devices=2")
    assert [folder.name for folder in Path("runs").iterdir()] == ["digits-1"]
    assert len(lines("runs/digits-1")) == 1


@pytest.mark.parametrize("victim", [0, 1])
def test_a_killed_rank_leaves_a_folder_that_one_process_finishes(victim):
    flags = [*DIGITS, "--data.samples_per_prompt=6", "--checkpoint_seconds=0", "--output=out"]
    run = psutil.Popen([*DDNO, *flags, "--trainer.devices=2"], stderr=subprocess.PIPE, text=True)
    while len(lines("out")) < 4:
        assert run.poll() is None
        time.sleep(0.02)
    [run, *run.children()][victim].kill()
    said = run.communicate(timeout=300)[1]  # it waits for the other rank too
    assert run.returncode != 0
    assert victim == 0 or "terminated with code -9" in said or "jobs unfinished" in said
    finished = lines("out", ["prompt", "sample", "seconds"])
    assert len(finished) < 48
    ddno(*flags)
    assert len({(prompt, sample) for prompt, sample in lines("out", ["prompt", "sample"])}) == len(lines("out")) == 48
    assert all(each in lines("out", ["prompt", "sample", "seconds"]) for each in finished)


def test_a_sharded_backbone_gives_the_whole_one_s_results(published):
    Path("watch.py").write_text(
        "import lightning as L, pathlib\n"
        "class Sizes(L.Callback):\n"
        "    def on_train_end(self, trainer, module):\n"
        "        weight = module.task.backbone.network.layers[0].up_proj.weight\n"
        "        pathlib.Path(f'rows-{trainer.global_rank}').write_text(str(len(weight.to_local())))\n"
    )
    backbone = json.dumps(
        {"class_path": "ddno_lightning.backbones.GIDD", "init_args": adapters.settings("gidd", published)}
    )
    flags = ["fit", "--config=synthetic", f"--model.backbone={backbone}", "--model.sampler.steps=6", *CPU]
    flags += ["--model.iterations=6", "--model.method.recompute=true", '--data.prompts=["a", "A cat"]']
    ddno(*flags, "--output=whole")
    ddno(
        *flags, "--trainer.devices=2", "--trainer.strategy=fsdp", "--trainer.callbacks=watch.Sizes", "--output=sharded"
    )
    assert lines("sharded", ["tokens", "reward", "best_iteration"]) == lines(
        "whole", ["tokens", "reward", "best_iteration"]
    )
    assert any(best for (best,) in lines("whole", ["best_iteration"]))
    assert [Path(f"rows-{rank}").read_text() for rank in range(2)] == ["12", "12"]
