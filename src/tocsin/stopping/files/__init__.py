"""Reading and writing stopping models and games."""

from tocsin.stopping.files.models import read_game

__all__ = ["read_game"]
