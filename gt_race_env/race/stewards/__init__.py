"""The stewards: who is at fault in a contact, and the penalties that keep foul play from paying."""
