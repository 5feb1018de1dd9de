import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def corpora():
    folder = os.environ.get("LATENT_TENSOR_DATA")
    if not folder:
        pytest.skip("LATENT_TENSOR_DATA is unset, so there are no real corpora to read")
    return Path(folder) / "corpora"


@pytest.fixture
def rows_of():
    """A corpus as a dict of counts for each document."""

    def convert(corpus):
        return [
            {corpus.vocabulary[j]: int(row[j]) for j in row.nonzero()[0]}
            for row in corpus.counts.toarray()
        ]

    return convert
