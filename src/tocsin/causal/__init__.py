"""Causal optimisation: find the intervention that works, in few trials. It knows nothing of cyber defence."""

from tocsin.causal.fitting import fit_model
from tocsin.causal.methods.registry import METHODS
from tocsin.causal.models.equations import structural_model
from tocsin.causal.models.graph import CausalGraph
from tocsin.causal.models.model import Mechanism, Normal, StructuralModel
from tocsin.causal.models.observations import load_observations
from tocsin.causal.models.sets import mis, pomis
from tocsin.causal.problem import Problem, load_problem
from tocsin.causal.random_models import random_problem
from tocsin.causal.records import Choice, Trial
from tocsin.causal.runs import Comparison, Replicate, Result, intervene
from tocsin.causal.study import Study, Suggestion
from tocsin.causal.worlds import ModelWorld, World

__all__ = [
    "METHODS",
    "CausalGraph",
    "Choice",
    "Comparison",
    "Mechanism",
    "ModelWorld",
    "Normal",
    "Problem",
    "Replicate",
    "Result",
    "StructuralModel",
    "Study",
    "Suggestion",
    "Trial",
    "World",
    "fit_model",
    "intervene",
    "load_observations",
    "load_problem",
    "mis",
    "pomis",
    "random_problem",
    "structural_model",
]
