import pytest


@pytest.fixture
def rows_of():
    """A corpus as a dict of counts for each document."""

    def convert(corpus):
        return [
            {corpus.vocabulary[j]: int(row[j]) for j in row.nonzero()[0]}
            for row in corpus.counts.toarray()
        ]

    return convert
