"""What a user would try first."""

from ddno_lightning.errors import require
from ddno_lightning.jobs import Job, template_fields
from ddno_lightning.methods.best_of_n import BestOfN


class Prompting(BestOfN):
    """Shows the job's fields to the backbone, before the prompt, and keeps the best of independent samples."""

    name = "prompting"

    def __init__(self, template: str | None = None) -> None:
        """
        Args:
            template: What the backbone sees, such as `A story about {topic}. {prompt}`. By default, each field
                as `Name: value.` and then the prompt.
        """
        self.template = template
        self.fields = [name for name in template_fields(template or "") if name != "prompt"]

    def prompt(self, job: Job) -> str:
        if self.template is not None:
            job.require_fields(self.fields, "the prompting template")
            return job.fill(self.template).strip()
        require(bool(job.fields), f"{job.source} has no field beside the prompt, so prompting has nothing to add.")
        return " ".join([*(f"{name.capitalize()}: {value}." for name, value in job.fields.items()), job.prompt]).strip()
