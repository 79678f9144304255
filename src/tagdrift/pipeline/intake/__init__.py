"""Hydration: from the sources to their rows by week, the record that every stage starts from.

A file of posts is found by `files` and read by `hydrate`. `rows` splits it by week, and `manifest`
describes the result. Other rows come by `id_lists`, from the collector or as `posted`, and `tidy`
brings those up to date before files are read. Until then servers read them as `unbuilt`. `preview`
reads as `hydrate` does, and writes nothing.
"""
