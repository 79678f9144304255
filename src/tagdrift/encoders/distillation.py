"""From a transformer to one vector for each token of its vocabulary. No post is looked at.

Every machine makes these for itself, so each step is continuous: rounding in, rounding out.
A change to the recipe makes another encoder, which needs another name and fingerprint.
"""

import json
import re
from dataclasses import replace
from unicodedata import east_asian_width

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from tagdrift.encoders.options import Pin
from tagdrift.encoders.transformer import TransformerEncoder
from tagdrift.neural.devices import Device
from tagdrift.progress import progress_bar

_COMMON = 1e-3  # a token with this share of running text counts half as much as a rare one
_WHITENING = 0.4  # at 0.5, every direction would vary alike
_VARIANCE_FLOOR = 0.01  # of the mean. Below it there is little but rounding to amplify
_RESERVED = re.compile(r"\[.+\]|<.+>")  # [UNK], [unused7], <s>, <0xE2>


def distil(pin: Pin, device: Device) -> tuple[Tokenizer, NDArray[np.float16]]:
    teacher = TransformerEncoder(replace(pin, unit_length=False), device)
    tokenizer = teacher.tokenize.standalone()
    ranks = frequency_ranks(tokenizer)
    shares = 1 / (ranks * np.log(len(ranks)))  # Zipf's law
    weights = _COMMON / (_COMMON + shares)
    texts = _as_texts(tokenizer, teacher.tokenize.rules.prompt, len(ranks))
    with progress_bar("distilling", len(ranks), "tokens") as bar:
        encoded = teacher.encode_ids([texts], len(ranks), bar.update)
    vectors = _whitened(encoded.astype(np.float32), np.where(ranks > 1, shares * weights, 0))
    vectors *= weights[:, None]
    return tokenizer, vectors.astype(np.float16)


def frequency_ranks(tokenizer: Tokenizer) -> NDArray[np.float64]:
    """For each token id, its likely place among tokens by how common they are, from 1.

    Unigram stores how likely each token is. WordPiece and BPE number theirs commonest first, but
    for the alphabet, which is in code order. Letters, digits, punctuation and reserved tokens say
    next to nothing and share rank 1. An ideograph or an emoji is a word, of middling rank.
    """
    model = json.loads(tokenizer.to_str())["model"]
    ids = range(max(tokenizer.get_vocab().values()) + 1)
    prefix = model.get("continuing_subword_prefix") or ""
    spelled = tokenizer.decode_batch([[token_id] for token_id in ids], skip_special_tokens=True)
    tokens = [token.strip().removeprefix(prefix) for token in spelled]
    is_word = np.array([len(token) > 1 and not _RESERVED.fullmatch(token) for token in tokens])
    is_wide = np.array([len(token) == 1 and east_asian_width(token) == "W" for token in tokens])

    order = np.array(ids)
    if model["type"] == "Unigram":
        scores = np.array([score for _, score in model["vocab"]])
        order[: len(scores)] = np.argsort(-scores, kind="stable")
        is_word |= is_wide
    ranks = np.where(is_wide, len(ids) / 2, 1)
    ranks[order[is_word[order]]] = 2 + np.arange(is_word.sum())
    return ranks


def _as_texts(tokenizer: Tokenizer, prompt: str, tokens: int) -> list[list[int]]:
    """Each token after the prompt, between whatever the tokenizer puts around a text."""
    framed = tokenizer.encode("a")
    text = np.flatnonzero(np.logical_not(framed.special_tokens_mask))
    before, after = framed.ids[: text[0]], framed.ids[text[-1] + 1 :]
    before += tokenizer.encode(prompt, add_special_tokens=False).ids
    return [[*before, token, *after] for token in range(tokens)]


def _whitened(vectors: NDArray[np.float32], shares: NDArray[np.float64]) -> NDArray[np.float32]:
    """Takes out what tokens have in common, as a text with these shares of them would show it."""
    mix = (shares / shares.sum()).astype(np.float32)
    centred = vectors - mix @ vectors
    variances, axes = np.linalg.eigh((centred.T * mix) @ centred)
    scales = np.maximum(variances / variances.mean(), _VARIANCE_FLOOR) ** -_WHITENING
    # Turned back from the axes, whose signs and order rounding can change.
    whitened: NDArray[np.float32] = centred @ ((axes * scales / variances.sum() ** 0.5) @ axes.T)
    return whitened
