"""Read points from arrays, tables and folders of images."""

from diffint.loading.dataset import Dataset
from diffint.loading.files import load, read

__all__ = ["Dataset", "load", "read"]
