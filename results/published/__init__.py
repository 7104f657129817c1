"""The papers' own tables, and how a rebuilt one differs from them."""
