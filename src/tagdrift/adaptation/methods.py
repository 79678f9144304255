"""The ways to adapt, by name."""

from tagdrift.adaptation import options
from tagdrift.adaptation.lesson import Lesson, Material, Method
from tagdrift.adaptation.on_demand import on_demand
from tagdrift.adaptation.prompts import prompts
from tagdrift.change.periods import LATER


def finetune(material: Material) -> Lesson:
    return Lesson({LATER: material.periods[LATER].texts["text"].to_list()})


def time_masking(material: Material) -> Lesson:
    material.model.add_time_tokens()
    texts = dict(enumerate(period.texts["text"].to_list() for period in material.periods))
    return Lesson(texts, time_masking=material.options.time_masking)


METHODS: dict[options.Method, Method] = {
    "finetune": finetune,
    "prompts": prompts,
    "time-masking": time_masking,
    "on-demand": on_demand,
}
