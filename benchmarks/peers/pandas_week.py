"""Reading and filtering a week with pandas and regular expressions."""

from pathlib import Path

import pandas as pd

TOP_HASHTAGS = 10_000


def read_and_filter(source: Path, target: Path) -> None:
    posts = pd.read_parquet(source).sort_values(["created_at", "id"], ignore_index=True)
    hashtags = posts["text"].str.findall(r"#(\w+)").explode().dropna().str.casefold()
    bare = posts["text"].str.replace(r"https?://\S+|#\w+", " ", regex=True)
    posts["text"] = bare.str.replace(r"\s+", " ", regex=True).str.strip()
    posts = posts[posts["text"].str.contains(r"\w")].drop_duplicates("id").drop_duplicates("text")
    uses = hashtags[hashtags.index.isin(posts.index)].reset_index(name="hashtag").drop_duplicates()
    top = uses["hashtag"].value_counts().index[:TOP_HASHTAGS]
    uses = uses[uses["hashtag"].isin(top)]
    # A table of their own, as pandas takes several seconds to gather them into lists.
    uses.to_parquet(target.with_suffix(".hashtags"))
    posts[posts.index.isin(uses["index"])].to_parquet(target)
