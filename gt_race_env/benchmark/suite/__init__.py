"""The suite: what is raced, how one competitor is scored, and the record of that."""
