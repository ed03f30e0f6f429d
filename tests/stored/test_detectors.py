"""Detectors that format 1's release wrote, with the inputs that it flagged."""

import json
from pathlib import Path

import pytest
import torch

from tocsin.harden import neural

FOLDER = Path(__file__).parent / "1"


@pytest.mark.parametrize("name", ["squeezing", "hawkeye"])
def test_a_stored_detector_flags_what_it_did(name):
    model = torch.nn.Linear(4, 3)
    model.load_state_dict({"weight": 4 * torch.arange(12.0).sin().reshape(3, 4), "bias": torch.zeros(3)})
    x = (torch.arange(160.0) ** 2).cos().abs().reshape(40, 4)
    _, flagged = neural.Guarded(model, neural.load_detector(FOLDER / f"{name}.safetensors"))(x)
    assert flagged.nonzero().ravel().tolist() == json.loads((FOLDER / "flagged.json").read_text())[name]
