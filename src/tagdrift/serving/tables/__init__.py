"""Tagging a whole table: the same rows come back in order, with two more columns.

`files` tells a file's format, and `parquet`, `delimited` and `json_lines` each read and write one
as a `InputTable`. `frames` does the same for pandas and Polars, and `posts` finds the posts in any.
"""
