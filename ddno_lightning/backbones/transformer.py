"""Our own small bidirectional transformer, shared by training and sampling."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ddno_lightning.errors import require

_TIME_FREQUENCIES = 8


@dataclass(frozen=True)
class TransformerShape:
    """The sizes of a `Transformer`.

    Attributes:
        vocab_size: The number of tokens.
        length: The number of positions.
        width: The size of the hidden state.
        layers: The number of blocks.
        heads: The number of attention heads.
        mlp_width: The size of each block's inner layer.
        patch: How many neighbouring tokens share one hidden state, which saves work on pixels.
    """

    vocab_size: int
    length: int
    width: int
    layers: int
    heads: int
    mlp_width: int
    patch: int = 1

    def __post_init__(self) -> None:
        require(self.width % self.heads == 0, f"heads ({self.heads}) must divide width ({self.width}).")
        require(
            self.width % self.patch == 0 and self.length % self.patch == 0,
            f"patch ({self.patch}) must divide width ({self.width}) and length ({self.length}).",
        )


class Block(nn.Module):
    """Attention and then an MLP, each normalised first."""

    def __init__(self, shape: TransformerShape) -> None:
        super().__init__()
        self.heads = shape.heads
        self.attention_norm = nn.LayerNorm(shape.width)
        self.query_key_value = nn.Linear(shape.width, 3 * shape.width)
        self.attention_output = nn.Linear(shape.width, shape.width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(shape.width),
            nn.Linear(shape.width, shape.mlp_width),
            nn.GELU(),
            nn.Linear(shape.mlp_width, shape.width),
        )

    def forward(self, hidden: Tensor) -> Tensor:
        projected = self.query_key_value(self.attention_norm(hidden))
        query, key, value = projected.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        hidden = hidden + self.attention_output(attended)
        return hidden + self.mlp(hidden)


class Transformer(nn.Module):
    """Maps token embeddings and a time to features, from which `head` predicts the clean tokens."""

    def __init__(self, shape: TransformerShape) -> None:
        super().__init__()
        self.shape = shape
        token_width = shape.width // shape.patch
        self.embedding = nn.Embedding(shape.vocab_size, token_width)
        self.positions = nn.Parameter(torch.randn(shape.length // shape.patch, shape.width))
        self.time = nn.Linear(_TIME_FREQUENCIES, shape.width)
        self.blocks = nn.Sequential(*(Block(shape) for _ in range(shape.layers)))
        self.norm = nn.LayerNorm(shape.width)
        self.head = nn.Linear(token_width, shape.vocab_size, bias=False)

    def forward(self, embeddings: Tensor, t: Tensor) -> Tensor:
        """(batch, length, width / patch) embeddings and (batch,) times to features of the embeddings' shape."""
        frequencies = torch.pi * torch.arange(1, _TIME_FREQUENCIES + 1, device=t.device)
        time = self.time(torch.cos(t[:, None, None] * frequencies).to(embeddings.dtype))
        hidden = embeddings.reshape(len(embeddings), -1, self.shape.width) + self.positions + time
        return self.norm(self.blocks(hidden)).view_as(embeddings)
