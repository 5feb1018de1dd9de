"""Files that are written whole or not at all, and the model file. Knows no model."""

from latent_tensor.storage.archive import Archive, read_archive, write_archive
from latent_tensor.storage.atomic import replacing

__all__ = ["Archive", "read_archive", "replacing", "write_archive"]
