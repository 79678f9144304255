"""Hashtags that are used together, as a table and as GraphML."""

from collections.abc import Mapping
from xml.etree import ElementTree

import polars as pl

from tagdrift.posts.schema import who_wrote
from tagdrift.reports.svg import NOT_XML
from tagdrift.trends.limits import MOST_TOGETHER

_MOST_EDGES = 100_000  # about what Gephi can lay out

# A post with no author is one more account's.
_TOTALS = {
    "posts": pl.len(),
    "authors": pl.col("author").drop_nulls().n_unique() + pl.col("author").null_count(),
}


def used_together(posts: pl.DataFrame, only: str | None = None) -> pl.DataFrame:
    """Each pair once, those of most authors first. With `only`, that one with each other."""
    hashtag, other = pl.col("hashtag"), pl.col("other")
    uses = (
        posts.lazy()
        .filter(pl.col("hashtags").list.len().is_between(2, MOST_TOGETHER))
        .select(author=who_wrote(), hashtag="hashtags", other="hashtags")
        .explode("hashtag")
    )
    uses = uses.filter(hashtag == only) if only else uses
    pairs = uses.explode("other").filter(hashtag != other if only else hashtag < other)
    totals = pairs.group_by(hashtag, other).agg(**_TOTALS)
    return totals.sort(
        "authors", "posts", hashtag, other, descending=[True, True, False, False]
    ).collect()


def hashtag_totals(posts: pl.DataFrame) -> pl.DataFrame:
    uses = posts.select(author=who_wrote(), hashtag="hashtags").explode("hashtag")
    return uses.group_by("hashtag").agg(**_TOTALS).sort("hashtag")


def as_graphml(totals: pl.DataFrame, pairs: pl.DataFrame, spellings: Mapping[str, str]) -> str:
    """An edge's `weight` is its authors. Gephi knows that name, and `label`."""
    root = ElementTree.Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
    kinds = {
        "node": {"label": "string", "posts": "long", "authors": "long"},
        "edge": {"weight": "double", "posts": "long"},
    }
    for owner, attributes in kinds.items():
        for name, kind in attributes.items():
            key = {"id": f"{owner}-{name}", "for": owner, "attr.name": name, "attr.type": kind}
            ElementTree.SubElement(root, "key", key)
    graph = ElementTree.SubElement(root, "graph", edgedefault="undirected")

    def add(owner: str, values: list[object], **ends: str) -> None:
        element = ElementTree.SubElement(graph, owner, ends)
        for name, value in zip(kinds[owner], values, strict=True):
            ElementTree.SubElement(element, "data", key=f"{owner}-{name}").text = str(value)

    edges = pairs.head(_MOST_EDGES)
    nodes = totals.filter(
        pl.col("hashtag").is_in(edges["hashtag"].append(edges["other"]).implode())
    )
    for hashtag, *values in nodes["hashtag", "posts", "authors"].rows():
        add("node", [spellings[hashtag], *values], id=hashtag)
    for hashtag, other, *values in edges["hashtag", "other", "authors", "posts"].rows():
        add("edge", values, source=hashtag, target=other)
    return NOT_XML.sub("", ElementTree.tostring(root, "unicode", xml_declaration=True))
