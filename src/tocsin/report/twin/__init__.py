"""Reports of the twin."""

from tocsin.core.lazy import lazy_names

__all__, __getattr__ = lazy_names(__name__, {"pages": ("evaluation_page", "adaptation_page")})
