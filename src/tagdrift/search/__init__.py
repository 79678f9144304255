"""Index shards and their search. Nothing else imports FAISS."""

import os

# OpenMP's threads spin for milliseconds while they wait for each other. On a busy machine they
# wait for one that has lost its core, and a shard takes five times as long to build.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")  # read once, when FAISS is loaded
