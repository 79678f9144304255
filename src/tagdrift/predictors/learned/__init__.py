"""The learned ranker: candidate hashtags, their evidence, and a small model that weighs it."""
