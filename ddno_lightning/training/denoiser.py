"""Training a denoiser on sequences of tokens."""

import lightning as L
import torch
import torch.nn.functional as F
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor

from ddno_lightning.backbones.transformer import Transformer
from ddno_lightning.processes import Mixture


class ScheduledTraining(L.LightningModule):
    """AdamW, with a learning rate that warms up and then decays over the whole run."""

    def __init__(self, learning_rate: float, weight_decay: float) -> None:
        super().__init__()
        self.learning_rate, self.weight_decay = learning_rate, weight_decay

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimizer = torch.optim.AdamW(self.parameters(), weight_decay=self.weight_decay, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, self.learning_rate, int(self.trainer.estimated_stepping_batches), pct_start=0.1
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


class DenoiserTraining(ScheduledTraining):
    """Teaches a network the posterior of Eq. 3, by cross-entropy on corrupted examples."""

    def __init__(
        self, network: Transformer, process: Mixture, learning_rate: float = 3e-3, weight_decay: float = 0.1
    ) -> None:
        super().__init__(learning_rate, weight_decay)
        self.network, self.process = network, process

    def loss(self, clean: Tensor) -> Tensor:
        # One time from each of `batch` equal intervals has less variance than independent times.
        t = (torch.arange(len(clean), device=self.device) + torch.rand((), device=self.device)) / len(clean)
        noisy = self.process.corrupt(clean, t, self.network.shape.vocab_size)
        logits = self.network.head(self.network(self.network.embedding(noisy), t))
        return F.cross_entropy(logits.flatten(0, 1), clean.flatten())

    def training_step(self, clean: Tensor) -> Tensor:
        loss = self.loss(clean)
        self.log("train/loss", loss, prog_bar=True)
        return loss
