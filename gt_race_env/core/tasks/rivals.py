"""Who the named tasks are raced against. An entry is any driver: a style at a pace, or a policy's name.

No held-out style or policy may appear in training. A change to those that are held out changes the scores.
"""

# For `teams` and `grand_prix`.
TRAINING_RIVALS = ("racer", "stubborn:0.96", "cautious:0.98", "racer:0.96")
HELD_OUT_RIVALS = ("defender", "blocker:0.96", "aggressive", "aggressive:0.96")
TRAINING_PARTNERS = ("cautious",)
HELD_OUT_PARTNERS = ("aggressive:0.98",)

# These hold their line. One that gives way would let even a blind driver by, and at full pace few could pass.
TRAINING_DUELLISTS = ("stubborn:0.95", "stubborn:0.93", "stubborn:0.91")
HELD_OUT_DUELLISTS = ("blocker:0.95", "blocker:0.93", "blocker:0.91")

# For `overtake`: slow enough for a quick driver to pass several in a minute.
TRAINING_TRAFFIC = ("stubborn:0.86", "stubborn:0.9", "racer:0.92", "cautious:0.9")
HELD_OUT_TRAFFIC = ("blocker:0.86", "blocker:0.9", "blocker:0.92", "aggressive:0.9")
