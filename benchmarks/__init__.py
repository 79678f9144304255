"""`python -m benchmarks` measures tagdrift at the paper's scale. See docs/performance.md."""

PAPERS_WEEK = 535_000  # posts
