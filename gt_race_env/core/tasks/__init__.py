"""The named tasks. `definitions.py` holds them all, and `docs/tasks.md` describes them."""
