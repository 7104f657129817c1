"""The HTML report: its parts as plain values, its charts, and the page that holds them."""
