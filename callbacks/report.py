"""The report: one page that needs no other file."""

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

    def on_run_end(self, module: Steering) -> None:
        if not self.written.summary:
            return
        results = self.written.best.results
        write_page(
            self.written.folder.report,
            "report.html",
            module.task.backbone,
            summary=self.written.summary,
            config=self.written.config,
            results=results[:MAX_JOBS_SHOWN],
            chart=data_url(progress_chart(results), "image/png"),
        )
