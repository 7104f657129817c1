"""The command line: Typer commands and Rich views, with no logic of their own."""
