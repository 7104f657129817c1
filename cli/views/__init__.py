"""How things look in a terminal, and in the other output formats."""
