"""The words that the findings use, explained wherever they are shown."""

from tagdrift.research.study.report.results import Results

_METHODS = {
    "knn": "The served method. It ranks similar posts' hashtags, and by default knows the author.",
    "knn_text": "The served method, given the text alone.",
    "knn_paper": "The paper's method: the most frequent hashtags among the nearest posts.",
    "linear": "A linear classifier over the text's words, trained again for each bucket.",
    "classifier": "A transformer that is fine-tuned to pick hashtags, again for each bucket.",
    "seq2seq": "A transformer that is fine-tuned to write hashtags, again for each bucket.",
    "most_common": "The bucket's most used hashtags, whatever the post says.",
}


def terms_of(results: Results) -> list[tuple[str, str]]:
    first = results.buckets[0]
    train, test = (f"{len(ws)} week{'s' * (len(ws) > 1)}" for ws in (first.train, first.test))
    return [
        ("Bucket", f"{train} that a method draws on, and then {test} on which it is tested."),
        ("Recall@5", "The share of a post's hashtags that are among the five suggested."),
        *((f"`{name}`", text) for name, text in _METHODS.items() if name in results.methods),
    ]
