"""Who the named tasks are raced against. An entry is any driver: a style at a pace, or a policy's name.

No held-out style or policy may appear in training. A change to those that are held out changes every score.
"""

TRAINING_RIVALS = ("racer", "racer:0.96", "cautious:0.98", "cautious:0.94")
HELD_OUT_RIVALS = ("defender", "defender:0.96", "aggressive", "aggressive:0.96")

TRAINING_PARTNERS = ("cautious",)
HELD_OUT_PARTNERS = ("aggressive:0.98",)

# Slow enough for a quick driver to pass several in a minute.
TRAINING_TRAFFIC = ("racer:0.88", "racer:0.94", "cautious:0.9", "cautious:0.92")
HELD_OUT_TRAFFIC = ("defender:0.88", "defender:0.92", "aggressive:0.9", "aggressive:0.94")
