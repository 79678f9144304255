"""Spoiling a template's wording, to see how much of a gain it accounts for."""

import random
import re

from tagdrift.research.adaptation.options import Perturbation

_WORD = re.compile(r"(?<![{\w])\w+")  # and not a field


def perturbed(template: str, how: Perturbation, seed: int) -> str:
    """Its words in another order, or half of them gone. Fields and punctuation stay in place."""
    words, draw = _WORD.findall(template), random.Random(f"{seed} {template}")
    changed = list(words)
    if how == "deleted":
        for place in draw.sample(range(len(words)), (len(words) + 1) // 2):
            changed[place] = ""
    elif len(set(words)) < 2:  # they have no other order, so they go after the last field
        return " ".join([*_WORD.sub("", template).split(), *words])
    while changed == words and len(set(words)) > 1:
        draw.shuffle(changed)
    return " ".join(_WORD.sub(lambda _: changed.pop(0), template).split())
