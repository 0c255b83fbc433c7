import itertools

import pytest

from ddno_lightning.data import make_jobs
from ddno_lightning.methods import Batch, BestOfN, Budget, Task, batch
from ddno_lightning.samplers import Ancestral
from tests.toys import Count, toy_backbone


def test_a_job_that_reaches_its_target_stops_costing():
    backbone, rows = toy_backbone(sharpness=1), []
    backbone.register_forward_pre_hook(lambda module, inputs: rows.append(len(inputs[0])))
    task = Task(backbone, Ancestral(2), Count())
    searches = Batch(make_jobs(list("abcdef"))).run(task, BestOfN(), Budget(200, target_reward=0.39))
    assert all(search.best.reward > 0.39 and search.best.iteration == search.iteration - 1 for search in searches)
    assert len({search.iteration for search in searches}) > 1
    assert sum(rows) == sum(search.denoiser_calls for search in searches) == 2 * sum(s.iteration for s in searches)


@pytest.mark.parametrize(("jobs", "iterations"), [(1, 3), (4, 14)])
def test_a_batch_gets_the_seconds_of_all_its_jobs(jobs, iterations, monkeypatch):
    monkeypatch.setattr(batch.time, "perf_counter", itertools.count().__next__)  # a second an iteration
    task = Task(toy_backbone(), Ancestral(2), Count())
    searches = Batch(make_jobs(["a"] * jobs)).run(task, BestOfN(), Budget(max_seconds=3.6))
    assert [search.iteration for search in searches] == [iterations] * jobs
