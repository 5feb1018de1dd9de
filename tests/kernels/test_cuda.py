import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from agreement import check_compression, check_cp_sweeps, check_graph_products, check_memberships
from oracles import check_description, check_products, check_sweeps, needs_gpu, random_counts

import latent_tensor as lt
from latent_tensor.cli.main import main
from latent_tensor.datasets import make_topics
from latent_tensor.kernels.devices import open_device
from latent_tensor.metrics import match_topics


def run(arguments, **variables):
    return subprocess.run(
        [sys.executable, *arguments], env=os.environ | variables, capture_output=True, text=True
    )


def test_kernels_match_the_oracles_in_the_simulator():
    result = run([Path(__file__).with_name("simulate_cuda.py")], NUMBA_ENABLE_CUDASIM="1")
    assert result.stdout.strip() == "simulated", result.stderr


@pytest.mark.skipif(not needs_gpu.args[0], reason="there is a GPU")
@pytest.mark.parametrize(
    "command", ["topics pets.txt -k 2", "communities pets.csv", "decompose pets.npy --rank 1"]
)
def test_asking_for_a_missing_gpu_is_an_error(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("pets.txt").write_text("cats purr softly\ndogs bark loudly\n")
    Path("pets.csv").write_text("source,target\ncat,dog\ndog,fox\n")
    np.save("pets.npy", np.ones((2, 2, 2)))
    assert main([*command.split(), "--device", "cuda"]) == 1
    printed = capsys.readouterr()
    assert not printed.out and "needs an NVIDIA GPU" in printed.err.splitlines()[-1]


def test_what_has_no_gpu_path_says_so(tmp_path, capsys):
    np.save(path := tmp_path / "ones.npy", np.ones((2, 2, 2)))
    with pytest.raises(ValueError, match="CPU only"):
        lt.cp(np.load(path), 1, n_samples=5, device="cuda")
    with pytest.raises(ValueError, match="'cpu' or 'cuda'"):
        lt.power_method(np.load(path), 1, device="gpu")
    assert main(["decompose", str(path), "--method", "tucker", "--rank", "1", "--device", "cuda"])
    assert "takes no --device" in capsys.readouterr().err


@needs_gpu
@pytest.mark.parametrize("width", [3, 100, 133, 300])
def test_kernels_match_the_oracles(width):
    counts = random_counts(300, 23)
    with open_device("cuda", 2) as device:
        check_description(device, counts)
        check_products(device, counts, width)
        check_sweeps(device, counts, width)
        check_sweeps(device, counts, width, word_discount=0, n_steps=3)


@needs_gpu
@pytest.mark.parametrize("size", [5, 700])
def test_graph_kernels_match_the_cpus(size):
    with open_device("cuda", 2) as device:
        check_graph_products(device, size)
        check_memberships(device, size, 2 * size, 12)


@needs_gpu
@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize("kind", ["dense", "sparse", "gaps", "listed"])
def test_cp_sweeps_match_the_cpus(kind, nonnegative):
    with open_device("cuda", 2) as device:
        for shape in (30, 20), (2, 400, 300), (7, 6, 5, 8, 4):
            check_cp_sweeps(device, shape, 2, kind, nonnegative)


@needs_gpu
@pytest.mark.parametrize("noise", [0, 1e-7, 0.01])
def test_compression_matches_the_cpus(noise):
    with open_device("cuda", 2) as device:
        for shape in (20, 30, 10), (900, 4, 5), (30, 1500, 40), (6, 7, 8, 9):
            check_compression(device, shape, 3, noise)


@needs_gpu
@pytest.mark.parametrize(
    ("settings", "planting"),
    [
        ({}, {}),
        ({"refine": False}, {}),
        ({"refine": False, "concentration": 0}, {"concentration": 0}),
        ({}, {"n_words": 50, "word_concentration": 1.0}),
        ({}, {"length": 2, "n_documents": 100_000, "n_words": 200}),
    ],
)
@pytest.mark.filterwarnings("ignore:Too few documents")
def test_gpu_repeats_itself_and_agrees_with_the_cpu(settings, planting):
    counts = make_topics(**{"n_documents": 5000, "n_topics": 5} | planting).counts
    cpu, gpu, again = (
        lt.TopicModel(5, device=d, **settings).fit(counts) for d in ("cpu", "cuda", "cuda")
    )
    np.testing.assert_array_equal(gpu.components_, again.components_)
    assert match_topics(cpu.components_, gpu.components_)[1].max() < 0.005
    assert gpu.perplexity(counts) == pytest.approx(cpu.perplexity(counts), rel=0.001)
    on_gpu = gpu.transform(counts)
    np.testing.assert_array_equal(gpu.transform(counts[:1]), on_gpu[:1])
    np.testing.assert_allclose(gpu.set_params(device="cpu").transform(counts), on_gpu, atol=2e-3)


@needs_gpu
def test_many_topics_take_the_implicit_third_moment():
    counts = make_topics(8000, 2000, 200, word_concentration=0.01).counts
    cpu, gpu = (lt.TopicModel(200, device=d).fit(counts) for d in ("cpu", "cuda"))
    assert gpu.perplexity(counts) == pytest.approx(cpu.perplexity(counts), rel=0.005)


@needs_gpu
def test_corpus_larger_than_the_card_streams_to_the_same_result():
    import cupy

    counts, pool = make_topics(200_000, 2000, 10).counts, cupy.get_default_memory_pool()
    resident = lt.TopicModel(10, device="cuda").fit(counts)
    expected = resident.transform(counts)
    pool.free_all_blocks()
    pool.set_limit(size=int(0.8 * (counts.data.nbytes + counts.indices.nbytes)))
    try:
        streamed = lt.TopicModel(10, device="cuda").fit(counts)
        np.testing.assert_array_equal(resident.transform(counts), expected)
    finally:
        pool.set_limit(size=0)
    assert match_topics(resident.components_, streamed.components_)[1].max() < 1e-3


@needs_gpu
@pytest.mark.parametrize("settings", [{}, {"n_topics": 6, "seed_words": {"first": [0, 1]}}])
def test_a_chosen_number_and_seeds_give_the_cpus_topics(settings):
    counts = make_topics(3000, 400, 6).counts
    cpu, gpu = (lt.TopicModel(device=name, **settings).fit(counts) for name in ("cpu", "cuda"))
    assert gpu.n_topics_ == cpu.n_topics_
    assert match_topics(cpu.components_, gpu.components_)[1].max() < 0.02
