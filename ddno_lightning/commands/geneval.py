"""`ddno geneval`."""

import argparse
import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import mean

from ddno_lightning.commands.finished_run import open_run
from ddno_lightning.errors import require
from ddno_lightning.evaluation import ApproximateGenEval, evaluate
from ddno_lightning.evaluation.geneval_rules import check_job
from ddno_lightning.results import Result
from ddno_lightning.storage.folder import OutputFolder


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        "ddno geneval",
        description="Write a finished run's images to FOLDER/geneval, as GenEval's own scorer reads them.",
        epilog="With --score, any flag of `ddno fit` may follow, such as a --config that names another detector.",
        allow_abbrev=False,
    )
    parser.add_argument("folder", type=Path, help="The output folder of a run on GenEval's prompt file.")
    parser.add_argument("--score", action="store_true", help="Also score them approximately, for each tag.")
    options, flags = parser.parse_known_args(arguments)
    require(options.score or not flags, f"{' '.join(flags)} has no effect without --score.")

    folder = OutputFolder(options.folder)
    results, summary = folder.read(), folder.read_summary()
    is_finished = (summary.get("jobs"), summary.get("unfinished_jobs")) == (len(results), 0)
    require(is_finished, f"The run in {options.folder} is unfinished, and would be scored in part. Resume it first.")
    for result in results:
        check_job(result.job)
        require(result.image is not None, f"{options.folder} holds text, and GenEval scores images.")
    write_layout(results, options.folder / "geneval")
    print(f"For GenEval's evaluate_images.py: {options.folder / 'geneval'}")
    if options.score:
        scores = _scores(options.folder, flags)
        print("Approximate GenEval scores:", *(f"  {tag:16}{score:.3f}" for tag, score in scores.items()), sep="\n")
        (options.folder / "approximate_geneval.json").write_text(json.dumps(scores, indent=2) + "\n")


def write_layout(results: Sequence[Result], folder: Path) -> None:
    """A numbered folder for each row of the prompt file, with that row and its images."""
    numbers: dict[tuple[int, int], int] = {}
    for result in results:
        job = result.job
        own = folder / f"{numbers.setdefault((job.row_key, job.occurrence), len(numbers)):05d}"
        (own / "samples").mkdir(parents=True, exist_ok=True)
        (own / "metadata.jsonl").write_text(json.dumps(job.values) + "\n")
        assert result.image is not None
        result.image.convert("RGB").save(own / "samples" / f"{job.sample:04d}.png")


def _scores(path: Path, flags: Sequence[str]) -> dict[str, float]:
    """Each tag's pass rate, and their unweighted mean."""
    cli, _, results = open_run(path, flags)
    metric = next((each for each in cli.metrics.values() if isinstance(each, ApproximateGenEval)), ApproximateGenEval())
    jobs = [result.job for result in results]
    evaluate({"": metric}, cli.model.task.backbone, jobs, [result.tokens for result in results])
    by_tag = defaultdict(list)
    for job, passed in zip(jobs, metric.per_sample().tolist(), strict=True):
        by_tag[str(job.fields["tag"])].append(passed)
    rates = {tag: mean(values) for tag, values in by_tag.items()}
    return rates | {"overall": mean(rates.values())}
