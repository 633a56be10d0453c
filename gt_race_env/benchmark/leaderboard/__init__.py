"""The leaderboard: entries, their matches and ratings, and the site."""
