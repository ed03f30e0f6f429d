"""Reports of causal optimisation."""

from tocsin.core.lazy import lazy_names

__all__, __getattr__ = lazy_names(__name__, {"pages": ("comparison_page", "study_page")})
