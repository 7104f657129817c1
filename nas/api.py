"""What a Python program may import from fmsd. Everything else can change."""

from .blocks.plugins import block

__all__ = ["block"]
