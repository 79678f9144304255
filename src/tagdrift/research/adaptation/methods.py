"""The ways to adapt, by name."""

from tagdrift.neural.own_layers.attention import TemporalAttention
from tagdrift.neural.own_layers.interface import require_alterable
from tagdrift.neural.provenance import LATER
from tagdrift.research.adaptation import options
from tagdrift.research.adaptation.dcwe import dcwe
from tagdrift.research.adaptation.interface import Lesson, Material, Method
from tagdrift.research.adaptation.on_demand import on_demand
from tagdrift.research.adaptation.prompts import prompts


def finetune(material: Material) -> Lesson:
    return Lesson({LATER: material.periods[LATER].texts})


def time_masking(material: Material) -> Lesson:
    material.model.add_time_tokens()
    return Lesson(material.both_periods, time_masking=material.options.time_masking)


def temporal_attention(material: Material) -> Lesson:
    model, options = material.model, material.options
    require_alterable(model.model, model.name)
    lesson = time_masking(material) if options.with_time_masking else Lesson(material.both_periods)
    TemporalAttention(model.model, options.residual_attention).join(model.model)
    return lesson


METHODS: dict[options.Method, Method] = {
    "finetune": finetune,
    "prompts": prompts,
    "time-masking": time_masking,
    "on-demand": on_demand,
    "temporal-attention": temporal_attention,
    "dcwe": dcwe,
}
