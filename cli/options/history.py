"""The command line that is running, which the ledger keeps for the report."""

from contextvars import ContextVar

COMMAND_LINE: ContextVar[str] = ContextVar("command line")
