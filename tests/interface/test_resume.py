"""Stopping a run in every way, and going on."""

import errno
import json
import os
import shutil
import signal
from pathlib import Path

import lightning as L
import pytest
import torch

from ddno_lightning import InputError, steer
from ddno_lightning.cli import main
from ddno_lightning.fit import FitCLI
from ddno_lightning.rewards import DigitReader
from ddno_lightning.storage import files
from ddno_lightning.storage.folder import OutputFolder
from ddno_lightning.storage.locks import Locks

DIGITS = ["--config=digits", "--model.iterations=5", "--model.sampler.steps=3", "--data.batch_size=2"]
DIGITS += ['--data.prompts=["0042", "2027", "0042"]']
STORED = Path(__file__).parents[1] / "stored"


def outcome(folder):
    """Everything about the jobs but their time."""
    return [
        (each.job.identity, each.tokens, each.denoiser_calls, [record[:4] for record in each.history], each.milestones)
        for each in OutputFolder(Path(folder)).read()
    ]


class At(L.Callback):
    """Counts the steps, and acts after one."""

    def __init__(self, step=None, act=None):
        self.step, self.act, self.steps = step, act, 0

    def on_train_batch_end(self, *arguments):
        self.steps += 1
        if self.steps == self.step:
            self.act()


def fit(*flags, output="out", at=None):
    at = at or At()
    FitCLI(list(flags), {"trainer.callbacks": [at]}).fit_into(OutputFolder(Path(output)))
    return at.steps


def crash():
    raise ZeroDivisionError


@pytest.mark.parametrize("method", ["initial_noise", "path_noise", "best_of_n", "reward_guidance", "smc", "mcmc"])
def test_a_crashed_run_goes_on_from_its_checkpoint_to_the_same_results(method):
    flags = [*DIGITS, f"--config=methods/{method}", "--checkpoint_seconds=0"]
    assert fit(*flags, output="whole") == 10
    for step in (3, 4):
        with pytest.raises(ZeroDivisionError):
            fit(*flags, at=At(step, crash))
    assert fit(*flags) == 3
    assert outcome("out") == outcome("whole")
    assert not Path("out/checkpoints").exists()


def test_text_goes_on_with_its_evidence_and_phrases(tiny_topic):
    flags = [*tiny_topic, "--model.iterations=8"]
    fit(*flags, output="whole")
    assert (fit(*flags, "--trainer.limit_train_batches=3"), fit(*flags)) == (3, 5)
    assert outcome("out") == outcome("whole")


@pytest.mark.parametrize(("number", "ending"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)])
def test_a_signal_saves_first(number, ending):
    handler = signal.getsignal(number)
    with pytest.raises(ending, match="Stopped with 2 of 3 jobs finished"):
        fit(*DIGITS, at=At(6, lambda: signal.raise_signal(number)))
    assert signal.getsignal(number) == handler
    (checkpoint,) = Path("out/checkpoints").iterdir()
    saved = torch.load(checkpoint, weights_only=True)
    assert [list(job["state"]["logits"]) for job in saved["jobs"].values()] == [["initial.logits"]]
    assert fit(*DIGITS) == 3


def test_a_checkpoint_is_split_for_a_smaller_batch():
    fit(*DIGITS, "--trainer.limit_train_batches=2")
    assert fit(*DIGITS, "--data.batch_size=1", "--trainer.limit_train_batches=1") == 1
    assert fit(*DIGITS, "--data.batch_size=1") == 2 + 3 + 5
    assert [len(each[3]) for each in outcome("out")] == [5] * 3


def test_only_added_prompts_and_samples_are_run():
    one = [*DIGITS, "--data.batch_size=1"]
    more = [*one, '--data.prompts=["7777", "0042", "2027", "0042"]', "--data.samples_per_prompt=2"]
    fit(*one)
    before = {path: path.read_bytes() for path in Path("out").rglob("0*")}
    assert (fit(*one), fit(*more), fit(*more, output="whole")) == (0, 5 * 5, 8 * 5)
    assert {path: path.read_bytes() for path in before} == before
    assert outcome("out") == outcome("whole")
    images = [[each.image.tobytes() for each in OutputFolder(Path(name)).read()] for name in ("out", "whole")]
    assert images[0] == images[1]
    assert json.loads(Path("out/summary.json").read_text())["jobs"] == 8


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--model.iterations=6", "--model.iterations was 5, and is now 6"),
        ("--model.sampler.steps=4", "--model.sampler.steps was 3, and is now 4"),
        ("--seed_everything=1", "--seed_everything was 0, and is now 1"),
        ("--trainer.precision=bf16-mixed", "--trainer.precision was '32-true'"),
        ("--config=methods/best_of_n", "--model.method.class_path was"),
        ('--data.prompts=["0042", "1111"]', "sample 0 of '2027', which is not among these jobs"),
    ],
)
def test_other_settings_are_refused_by_name(flag, message):
    fit(*DIGITS)
    before = {path: path.read_bytes() for path in Path("out").rglob("*.*") if path.is_file()}
    with pytest.raises(InputError, match=message):
        fit(*DIGITS, flag)
    assert {path: path.read_bytes() for path in before} == before


def test_a_python_object_cannot_pass_for_the_folders_reward():
    settings = {"output": "out", "iterations": 1, "sampler": {"steps": 2}}
    steer("digits", ["0042"], reward=DigitReader(), **settings)
    with pytest.raises(InputError, match="Python object cannot be compared"):
        steer("digits", ["0042"], reward=DigitReader("digit_judge"), **settings)


@pytest.mark.parametrize("rank", [0, 3])
def test_a_folder_in_use_is_refused(rank, monkeypatch):
    monkeypatch.setattr("ddno_lightning.storage.locks._PATIENCE_SECONDS", 0)
    with Locks(Path("out/.locks"), rank).own, pytest.raises(InputError, match="Another run is using out"):
        fit(*DIGITS)
    assert fit(*DIGITS) == 10


def test_a_torn_last_line_is_dropped_and_its_job_run_again():
    one = [*DIGITS, "--data.batch_size=1"]
    fit(*one)
    whole = outcome("out")
    Path("out/results.jsonl").write_bytes(Path("out/results.jsonl").read_bytes()[:-9])
    assert fit(*one) == 5
    assert outcome("out") == whole
    assert len(Path("out/history.jsonl").read_text().splitlines()) == 3


@pytest.mark.parametrize("writes", [1, 3, 6, 7, 8, 11, 13])
def test_a_full_disk_says_so_and_leaves_a_folder_that_resumes(writes, monkeypatch):
    fit(*DIGITS, output="whole")
    done = []

    def fsync(descriptor):
        done.append(descriptor)
        if len(done) > writes:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patched:
        patched.setattr(files.os, "fsync", fsync)
        with pytest.raises(InputError, match="disk has no room"):
            fit(*DIGITS)
    fit(*DIGITS)
    assert outcome("out") == outcome("whole")


def test_running_out_of_memory_names_what_helps(monkeypatch):
    monkeypatch.setattr(DigitReader, "forward", lambda self, samples: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(SystemExit, match=r"ran out of memory.*--data.batch_size"):
        main(["fit", *DIGITS])


@pytest.mark.parametrize("method", ["initial_noise", "path_noise"])
def test_a_stored_folder_of_format_1_opens_replays_and_resumes(method, capsys):
    shutil.copytree(STORED / "1" / method, "out")
    (stored,) = OutputFolder(Path("out")).read()
    assert (stored.job.prompt, len(stored.tokens), len(stored.history)) == ("7", 64, 3)
    main(["replay", "out"])
    assert "the same tokens" in capsys.readouterr().out
    assert fit("--config=out/config.yaml", "--trainer.limit_train_batches=null") == 1
    first, resumed = OutputFolder(Path("out")).read()
    assert (first.tokens, resumed.job.prompt, len(resumed.history)) == (stored.tokens, "2", 3)
