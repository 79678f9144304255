"""Measures tagdrift's speed and quality, beside what a user would assemble instead."""

PAPERS_WEEK = 535_000  # posts
SENTENCE = "Our veterans deserve the best care that this country can give"
