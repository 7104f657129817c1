"""The papers' blocks, neck parts and heads as plain torch modules, and users' own."""
