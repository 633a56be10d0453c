"""The env's two versions. CONTRIBUTING.md says when each rises."""

# The rules and the numbers. Scores may be compared only within one.
ENV_VERSION = 1

# What the observations and actions mean. It is the number in the env ids, and a policy drives only within one.
INTERFACE_VERSION = 0
