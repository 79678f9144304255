"""The default method: LightGBM over features of candidate hashtags."""
