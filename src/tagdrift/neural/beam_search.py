"""The likeliest short sequences that an encoder-decoder model writes.

`generate` runs every beam until the last text of its batch is done. A probability only falls, so
here a beam stops as soon as it is behind enough finished ones, which saves most of the work.
"""

from heapq import nlargest
from inspect import signature
from typing import Any, NamedTuple

import torch


class Written(NamedTuple):
    log_probability: float
    tokens: tuple[int, ...]
    parent: int  # the row of the beam that it grew from


@torch.no_grad()
def beam_search(
    model: Any, inputs: dict[str, torch.Tensor], beams: int, max_tokens: int
) -> list[list[Written]]:
    """For each input, at most `beams` sequences that came to an end, the likeliest first."""
    config, mask = model.generation_config, inputs["attention_mask"]
    encoded, cache = model.get_encoder()(**inputs).last_hidden_state, None
    # It was renamed within the releases of transformers that tagdrift runs on.
    cache_argument = (
        "cache" if "cache" in signature(model.forward).parameters else "past_key_values"
    )
    start = (config.decoder_start_token_id,)
    live = [(row, Written(0.0, start, row)) for row in range(len(mask))]
    finished: list[list[Written]] = [[] for _ in live]
    for _ in range(max_tokens):
        rows = [row for row, _ in live]
        step = model(
            encoder_outputs=(encoded[rows],),
            attention_mask=mask[rows],
            decoder_input_ids=torch.tensor([beam.tokens[-1:] for _, beam in live]).to(mask.device),
            use_cache=True,
            **{cache_argument: cache},
        )
        likeliest = step.logits[:, -1].float().log_softmax(1).topk(min(beams, step.logits.shape[2]))
        options = zip(live, likeliest.values.tolist(), likeliest.indices.tolist(), strict=True)
        grown: list[list[Written]] = [[] for _ in finished]
        for parent, ((row, beam), gains, tokens) in enumerate(options):
            for gain, token in zip(gains, tokens, strict=True):
                longer = Written(beam.log_probability + gain, (*beam.tokens, token), parent)
                (finished if token == config.eos_token_id else grown)[row].append(longer)
        finished = [nlargest(beams, each) for each in finished]
        live = [
            (row, beam)
            for row, ended in enumerate(finished)
            for beam in nlargest(beams, grown[row])
            if len(ended) < beams or beam > ended[-1]
        ]
        if not live:
            break
        cache = step.past_key_values
        cache.reorder_cache(torch.tensor([beam.parent for _, beam in live]).to(mask.device))
    return finished
