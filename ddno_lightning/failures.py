"""Advice for the ways in which a long run ends early."""

from collections.abc import Iterator
from contextlib import contextmanager
from errno import EDQUOT, EFBIG, ENOSPC

from ddno_lightning.errors import InputError, is_out_of_memory

GO_ON = "Finished jobs are kept, and the same command goes on from there."


@contextmanager
def advising() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (ENOSPC, EDQUOT, EFBIG):
            raise
        raise InputError(f"The disk has no room for the results ({error.strerror}). Free some. {GO_ON}") from error
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise InputError(
            "The device ran out of memory. These help, and the same folder resumes with them: a lower "
            "--data.batch_size, --model.method.recompute true for initial noise, --model.reward_device, and "
            "--trainer.strategy fsdp on several devices. --trainer.precision bf16-mixed and a lower "
            "--model.backbone.length help too, but need a new --output."
        ) from error
