import os
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="session")
def corpora():
    folder = os.environ.get("LATENT_TENSOR_DATA")
    if not folder:
        pytest.skip("LATENT_TENSOR_DATA is unset, so there are no real corpora to read")
    return Path(folder) / "corpora"


@pytest.fixture(scope="session")
def themed_texts():
    """300 short texts, each on one of three themes that share no word, and their themes."""
    themes = [
        "cat dog pet fur paw tail vet leash puppy kitten bark collar",
        "bank loan rate stock bond market trade profit debt fund tax price",
        "star moon orbit planet comet rocket galaxy telescope solar lunar probe nebula",
    ]
    rng = np.random.default_rng(0)
    labels = np.arange(300) % 3
    return [f"The {' '.join(rng.choice(themes[i].split(), 9))}." for i in labels], labels
