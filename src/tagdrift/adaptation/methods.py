"""The ways to adapt, by name."""

from tagdrift.adaptation import options
from tagdrift.adaptation.dcwe import dcwe
from tagdrift.adaptation.lesson import Lesson, Material, Method
from tagdrift.adaptation.on_demand import on_demand
from tagdrift.adaptation.prompts import prompts
from tagdrift.neural.own_layers.attention import TemporalAttention
from tagdrift.neural.own_layers.interface import require_alterable
from tagdrift.neural.provenance import LATER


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
