"""The likeliest short sequences that an encoder-decoder model writes.

`generate` runs every beam until the last text of its batch is done. A probability only falls, so
here a beam stops as soon as it is behind enough finished ones, which saves most of the work.
"""

from collections.abc import Callable
from heapq import nlargest
from inspect import signature
from typing import Any, NamedTuple

import torch


class Hypothesis(NamedTuple):
    log_probability: float
    tokens: tuple[int, ...]
    parent: int  # the row of the beam that it grew from


@torch.no_grad()
def beam_search(
    model: Any,
    inputs: dict[str, torch.Tensor],
    beams: int,
    max_tokens: int,
    end: int | None = None,
    together: int = 1,
    may_start: Callable[[tuple[int, ...]], bool] = lambda _: True,
) -> list[list[Hypothesis]]:
    """For each input, at most `beams` sequences that came to an `end`, the likeliest first.

    Each run of `together` inputs counts as one, whose logits are the mean of theirs.
    A beam is dropped as soon as no wanted sequence `may_start` with it.
    """
    config, mask = model.generation_config, inputs["attention_mask"]
    encoded, cache = model.get_encoder()(**inputs).last_hidden_state, None
    # It was renamed within the releases of transformers that tagdrift runs on.
    takes_cache = "cache" in signature(model.forward).parameters
    cache_argument = "cache" if takes_cache else "past_key_values"
    start, end = (config.decoder_start_token_id,), config.eos_token_id if end is None else end
    live = [(row, Hypothesis(0.0, start, row)) for row in range(len(mask) // together)]

    def spread(rows: list[int]) -> torch.Tensor:
        members = torch.tensor(rows)[:, None] * together + torch.arange(together)
        return members.flatten().to(mask.device)

    finished: list[list[Hypothesis]] = [[] for _ in live]
    for _ in range(max_tokens):
        rows = spread([row for row, _ in live])
        last = torch.tensor([beam.tokens[-1:] for _, beam in live]).to(mask.device)
        step = model(
            encoder_outputs=(encoded[rows],),
            attention_mask=mask[rows],
            decoder_input_ids=last.repeat_interleave(together, dim=0),
            use_cache=True,
            **{cache_argument: cache},
        )
        logits = step.logits[:, -1].float().unflatten(0, (-1, together)).mean(1)
        likeliest = logits.log_softmax(1).topk(min(beams, logits.shape[1]))
        options = zip(live, likeliest.values.tolist(), likeliest.indices.tolist(), strict=True)
        grown: list[list[Hypothesis]] = [[] for _ in finished]
        for parent, ((row, beam), gains, tokens) in enumerate(options):
            for gain, token in zip(gains, tokens, strict=True):
                longer = Hypothesis(beam.log_probability + gain, (*beam.tokens, token), parent)
                if may_start(longer.tokens[1:]):
                    (finished if token == end else grown)[row].append(longer)
        finished = [nlargest(beams, ended) for ended in finished]
        live = [
            (row, beam)
            for row, ended in enumerate(finished)
            for beam in nlargest(beams, grown[row])
            if len(ended) < beams or beam > ended[-1]
        ]
        if not live:
            break
        cache = step.past_key_values
        cache.reorder_cache(spread([beam.parent for _, beam in live]))
    return finished
