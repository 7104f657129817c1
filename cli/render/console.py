"""Results go to stdout; plans, progress and warnings to stderr.

Markup is off on both, so users' text is never read as anything but text.
"""

from rich.console import Console

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130  # exit statuses

stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)
