"""Every expert that a model has."""

from expert_pool.experts.corrections.expert import Corrections
from expert_pool.experts.interface import Expert
from expert_pool.experts.meaning.expert import Meaning
from expert_pool.experts.phrases.expert import SleepingExperts
from expert_pool.experts.ripper.expert import Ripper
from expert_pool.experts.rocchio.expert import Rocchio
from expert_pool.experts.teachers.expert import Teachers

EXPERTS: list[type[Expert]] = [
    SleepingExperts,
    Rocchio,
    Ripper,
    Meaning,
    Corrections,
    Teachers,
]
