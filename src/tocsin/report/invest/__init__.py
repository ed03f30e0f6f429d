"""The report of an investment study."""

from tocsin.core.lazy import lazy_names

__all__, __getattr__ = lazy_names(__name__, {"page": ("study_page",)})
