"""From the files that users have to one Dataset, its split and its cached pixels."""
