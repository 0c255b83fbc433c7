"""The report: one page that needs no other file."""

from contextlib import suppress

import lightning as L

from ddno_lightning.callbacks.base import JobCallback
from ddno_lightning.callbacks.results import WriteResults
from ddno_lightning.module import Steering
from ddno_lightning.pages.charts import progress_chart
from ddno_lightning.pages.render import MAX_JOBS_SHOWN, data_url, write_page


class WriteReport(JobCallback):
    """Writes `report.html`: each job before and after, and the curves of reward and KL."""

    def __init__(self, written: WriteResults) -> None:
        """
        Args:
            written: The callback whose run to show. It must come earlier in the Trainer's list.
        """
        self.written = written

    def on_exception(self, trainer: L.Trainer, pl_module: L.LightningModule, exception: BaseException) -> None:
        with suppress(OSError):  # the first failure is the one to report
            super().on_exception(trainer, pl_module, exception)

    def on_run_end(self, module: Steering) -> None:
        if not self.written.summary:
            return
        results = self.written.folder.read(MAX_JOBS_SHOWN)
        write_page(
            self.written.folder.report,
            "report.html",
            module.task.backbone,
            summary=self.written.summary,
            config=self.written.config,
            results=results,
            chart=data_url(progress_chart(results), "image/png"),
        )
