"""Compare numbers of topics on held-out documents, with one pass of moment work for all."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from latent_tensor.data import TextPreparation, as_corpus
from latent_tensor.data.sampling import sample_rows
from latent_tensor.kernels.devices import open_device
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.metrics.coherence import exclusivity, mean_npmi, top_words
from latent_tensor.metrics.perplexity import predictive_perplexity, split_tokens
from latent_tensor.models.topics import checks
from latent_tensor.models.topics.examples import fingerprints
from latent_tensor.models.topics.fitting import COHERENCE_DOCUMENTS, fit_each
from latent_tensor.models.topics.inference import infer_proportions

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.1, 2000
_LONGEST = 0.99  # the quantile of lengths above which one document could decide the perplexity
# On real text perplexity falls for ever, so a topic must lower it by this share to count.
_PRICE_OF_A_TOPIC = 0.003


@dataclass(frozen=True, repr=False, eq=False)
class TopicSweep:
    """How fits with several numbers of topics compare.

    Attributes:
        table: Held-out `perplexity`, and mean `coherence` and `exclusivity`, by `n_topics`.
        spectrum: The leading eigenvalues of the scaled second moment, falling.
    """

    table: pd.DataFrame
    spectrum: np.ndarray

    @property
    def best(self) -> int:
        """The number of topics with the least perplexity, once each is charged 0.3% of it."""
        charged = np.log(self.table["perplexity"]) + _PRICE_OF_A_TOPIC * self.table.index
        return int(charged.idxmin())

    def plot(self, ax: Any = None) -> Any:
        """Draw the three measures and the spectrum with Matplotlib, and return the axes."""
        from latent_tensor.report.plots import plot_sweep

        return plot_sweep(self, ax=ax)

    def __repr__(self) -> str:
        return f"TopicSweep, best at {self.best} topics\n{self.table.round(3)}"


def sweep_topics(
    documents: Any,
    n_topics: Iterable[int] = range(10, 90, 10),
    *,
    preparation: TextPreparation | None = None,
    device: str = "cpu",
    n_jobs: int | None = -1,
    random_state: int | np.random.Generator | None = 0,
    progress: bool | None = None,
) -> TopicSweep:
    """Fit each of `n_topics`, and score it on a tenth of the documents, up to 2,000, held out.

    The documents and the other arguments are those of `TopicModel`.
    """
    sizes, rng, rows = checks.sizes(n_topics), as_generator(random_state), []
    with open_device(device, n_jobs) as opened:
        counts = as_corpus(documents, checks.preparation(preparation), n_jobs=n_jobs).counts
        train, held_out = _hold_out(counts, rng)
        checks.fits_in(train, sizes[-1])
        shown, hidden = split_tokens(held_out)
        sample = sample_rows(train.shape[0], COHERENCE_DOCUMENTS)
        for fit in fit_each(opened, train, sizes, rng, progress):
            proportions = infer_proportions(opened, shown, fit.topics, fit.prior)
            rows.append(
                {
                    "perplexity": predictive_perplexity(fit.topics, proportions, hidden),
                    "coherence": mean_npmi(top_words(fit.topics), train, sample, n_jobs).mean(),
                    "exclusivity": exclusivity(fit.topics).mean(),
                }
            )
    table = pd.DataFrame(rows, pd.Index(sizes, name="n_topics"))
    return TopicSweep(table, fit.diagnostics.spectrum)


def _hold_out(
    counts: sparse.csr_array, rng: np.random.Generator
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Training and held-out rows. Copies of the latter are in neither: they would reward memory."""
    _, firsts, group = np.unique(fingerprints(counts), return_index=True, return_inverse=True)
    lengths = (counts @ np.ones(counts.shape[1]))[firsts]
    longest = np.quantile(lengths, _LONGEST, method="higher")
    usable = np.sort(firsts[(lengths > 1) & (lengths <= longest)])
    size = min(int(_HELD_OUT_SHARE * len(usable)), _MOST_HELD_OUT)
    if size == 0:
        raise ValueError(
            f"A sweep needs 10 different documents of two words or more, not {len(usable)}."
        )
    held_out = np.sort(rng.choice(usable, size, replace=False))
    return counts[~np.isin(group, group[held_out])], counts[held_out]
