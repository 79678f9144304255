"""Plain functions that read, compute and commit. Flows call them; so may anything else."""
