"""The batch of races behind every env: its options, starts, opponents, outputs and threads."""
