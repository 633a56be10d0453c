"""The settings that runs share, and how they are merged from defaults, files and flags."""
