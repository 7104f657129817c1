"""Commands that are printed for the user to type."""

import shlex
import sys

import mslex


def command_line(words: list[str]) -> str:
    """Quoted for this system's shell. cmd.exe does not read single quotes."""
    return mslex.join(words) if sys.platform == "win32" else shlex.join(words)
