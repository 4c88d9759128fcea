"""Hold a transformer's first blocks still, which saves their backward pass."""

from torch import nn

from gcisg_plugins.errors import ConfigError


def freeze_first_blocks(model: nn.Module, count: int) -> None:
    """Freeze a timm vision transformer's embeddings and its first `count` blocks."""
    if not count:
        return
    blocks = list(getattr(model, "blocks", ()))
    if not 0 < count <= len(blocks):
        raise ConfigError(f"{count} blocks cannot be frozen: the backbone has {len(blocks)}.")
    for part in (*blocks[:count], getattr(model, "patch_embed", nn.Identity())):
        part.requires_grad_(False)
    for embedding in model.parameters(recurse=False):
        embedding.requires_grad_(False)
