"""One reader for each format. It says what the files hold, and `repair` makes that consistent."""
