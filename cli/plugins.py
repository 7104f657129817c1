"""What `--plugin` does."""

from collections.abc import Sequence
from pathlib import Path

from ..nas.blocks.plugins import Plugin, use_plugins


def load_plugins(files: Sequence[Path] | None) -> list[Plugin]:
    plugins = [Plugin.read(file) for file in files or ()]
    use_plugins(plugins)
    return plugins
