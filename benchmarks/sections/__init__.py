"""The sections of `scale`. Each has `measure`, from a `Bench` to a `Result`, and can run alone."""

SECTIONS = ("stages", "week", "suggest", "erase", "search", "agreement", "encoding", "size", "age")
