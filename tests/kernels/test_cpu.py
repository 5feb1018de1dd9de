import numpy as np
import pytest
from oracles import check_description, check_products, check_sweeps, random_counts

from latent_tensor.kernels import cpu, device
from latent_tensor.kernels.devices import open_device


@pytest.fixture(params=["whole", "split"])
def processor(request, monkeypatch):
    if request.param == "split":
        monkeypatch.setattr(device, "MAX_SHARD_DOCUMENTS", 17)
        monkeypatch.setattr(cpu, "_LEAST_WORK", 16)
        monkeypatch.setattr(cpu, "_DENSE_BLOCK", 16)
    with open_device("cpu", 3) as opened:
        yield opened


@pytest.mark.parametrize("width", [1, 7, 32, 70])
def test_products_match_dense_ones(processor, width):
    check_products(processor, random_counts(60, 23), width)


def test_description_matches_dense_rows(processor):
    check_description(processor, random_counts(60, 23))


@pytest.mark.parametrize("n_topics", [1, 8, 21])
@pytest.mark.parametrize(("word_discount", "n_steps"), [(0.9, 1), (0, 3)])
def test_sweep_matches_a_loop_over_tokens(processor, n_topics, word_discount, n_steps):
    check_sweeps(processor, random_counts(40, 23), n_topics, word_discount, n_steps)


def test_only_equal_rows_share_a_hash():
    counts = random_counts(3000, 5)
    hashes = cpu.Cpu().shards(counts, 0)[0].describe()[2]
    assert len(np.unique(hashes)) == len(np.unique(counts.toarray(), axis=0))
