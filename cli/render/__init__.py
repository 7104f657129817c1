"""Tables, plots and words, in each output format. Nothing here knows a command."""
