"""`make demo`: topics in the docstrings of the installed standard library and dependencies."""

import time

from latent_tensor.cli.topics import print_topics
from latent_tensor.datasets import load_docstrings
from latent_tensor.models.topics.estimator import TopicModel


def main() -> None:
    docstrings = load_docstrings()
    print(f"Fitting 20 topics to {len(docstrings):,} docstrings. The first run also compiles.")
    start = time.perf_counter()
    model = TopicModel(n_topics=20).fit(docstrings["text"])
    print_topics(model)
    print(f"That took {time.perf_counter() - start:.1f} s.")
    print("For your own texts: latent-tensor topics FILE -k 20 --out DIR")


if __name__ == "__main__":
    main()
