"""Index shards and their search. Nothing else imports FAISS."""
