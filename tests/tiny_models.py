"""Real models, small enough to make in a test."""

import string

import torch
from invented_posts import WORDS
from transformers import BertConfig, BertModel, BertTokenizer


def save_tiny_encoder(folder, seed=0):
    """A random BERT. Texts that share words get close vectors, which is all that tests need."""
    letters = [prefix + letter for prefix in ("", "##") for letter in string.ascii_lowercase]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *WORDS]
    BertTokenizer(vocab={token: n for n, token in enumerate(tokens)}).save_pretrained(folder)
    config = BertConfig(
        vocab_size=len(tokens),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        max_position_embeddings=128,
    )
    torch.manual_seed(seed)
    BertModel(config).save_pretrained(folder)
    return folder
