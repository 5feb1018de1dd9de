import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from oracles import check_description, check_products, check_sweeps, random_counts

import latent_tensor as lt
from latent_tensor.datasets import make_topics
from latent_tensor.kernels.devices import open_device
from latent_tensor.metrics import match_topics


def has_gpu():
    try:
        with open_device("cuda", 1):
            return True
    except RuntimeError:
        return False


needs_gpu = pytest.mark.skipif(not has_gpu(), reason="there is no NVIDIA GPU with CuPy")


def run(arguments, **variables):
    return subprocess.run(
        [sys.executable, *arguments], env=os.environ | variables, capture_output=True, text=True
    )


def test_kernels_match_the_oracles_in_the_simulator():
    result = run([Path(__file__).with_name("simulate_cuda.py")], NUMBA_ENABLE_CUDASIM="1")
    assert result.stdout.strip() == "simulated", result.stderr


def test_asking_for_a_missing_gpu_is_an_error(tmp_path):
    (tmp_path / "pets.txt").write_text("cats purr softly\ndogs bark loudly\n")
    command = [
        "-m",
        "latent_tensor",
        "topics",
        tmp_path / "pets.txt",
        "-k",
        "2",
        "--device",
        "cuda",
    ]
    result = run(command, CUDA_VISIBLE_DEVICES="")
    assert (result.returncode, result.stdout) == (1, "")
    assert "needs an NVIDIA GPU" in result.stderr.splitlines()[-1]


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
