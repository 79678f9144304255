"""Hydration: from the sources to their rows by week, the record that every stage starts from.

A file of posts is found by `files` and read by `hydrate`. `rows` splits it by week, and `manifest`
describes the result. Platforms' rows come by `id_lists` or from the collector, and `tidy` brings
those up to date before files are read. `preview` reads as `hydrate` does, and writes nothing.
"""
