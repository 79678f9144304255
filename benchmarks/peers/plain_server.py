"""The server that a user would assemble. `serving` starts it as a child process."""

import sys
from collections import Counter
from pathlib import Path

from tagdrift.pipeline.served_window import served_window
from tagdrift.storage.tables import load_posts, load_vectors
from tagdrift.storage.workspace import Workspace


def plain_suggester(root: Path):
    """sentence-transformers, a FAISS flat index and a Counter. It cleans no text."""
    import faiss
    from sentence_transformers import SentenceTransformer

    workspace = Workspace.open(root)
    window = served_window(workspace)
    model = SentenceTransformer(window.pin.model, revision=window.pin.revision)
    model.max_seq_length = window.pin.max_tokens
    index, hashtags = faiss.IndexFlatIP(model.encode(["a"]).shape[1]), []
    for week, indexed in window.weeks.items():
        index.add(load_vectors(workspace.week(week), indexed).astype("float32"))
        hashtags += load_posts(workspace.week(week), indexed)["hashtags"].to_list()

    def suggest(texts: list[str], top: int = 5) -> list[list[tuple[str, int]]]:
        _, found = index.search(model.encode(texts, normalize_embeddings=True), 20)
        return [
            Counter(t for post in row for t in hashtags[post]).most_common(top) for row in found
        ]

    return suggest


def serve_plainly(root: Path, port: int) -> None:
    import uvicorn
    from fastapi import FastAPI
    from pydantic import BaseModel

    class Question(BaseModel):
        texts: list[str]
        top: int = 5

    app, suggest = FastAPI(), plain_suggester(root)

    @app.post("/suggest")
    def answer(question: Question):
        return {
            "results": [
                {"suggestions": [{"hashtag": tag, "score": votes / 20} for tag, votes in found]}
                for found in suggest(question.texts, question.top)
            ]
        }

    uvicorn.run(app, port=port, log_level="error")


if __name__ == "__main__":
    serve_plainly(Path(sys.argv[1]), int(sys.argv[2]))
