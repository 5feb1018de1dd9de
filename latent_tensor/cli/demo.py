"""`make demo`: topics and communities in the installed standard library and dependencies."""

import time

from latent_tensor.datasets import load_docstrings, load_imports
from latent_tensor.models.communities.estimator import CommunityModel
from latent_tensor.models.topics.estimator import TopicModel


def main() -> None:
    docstrings = load_docstrings()
    print(f"Fitting 20 topics to {len(docstrings):,} docstrings. The first run also compiles.")
    start = time.perf_counter()
    print(TopicModel(n_topics=20).fit(docstrings["text"]))
    print(f"That took {time.perf_counter() - start:.1f} s.")
    print("For your own texts: latent-tensor topics FILE --out DIR")

    imports = load_imports()
    print(f"\nFinding communities of modules in {len(imports):,} imports.")
    start = time.perf_counter()
    print(CommunityModel().fit(imports))
    print(f"That took {time.perf_counter() - start:.1f} s.")
    print("For your own graph: latent-tensor communities FILE --out DIR")


if __name__ == "__main__":
    main()
