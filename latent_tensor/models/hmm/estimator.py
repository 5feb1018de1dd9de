"""`HiddenMarkovModel`: hidden states behind sequences of symbols."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from latent_tensor.datasets.sequences import cut, draw_steps
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.arguments import as_count
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.models.base import MomentModel
from latent_tensor.models.hmm.counting import Chains
from latent_tensor.models.hmm.fitting import fit_chains
from latent_tensor.models.hmm.inference import Inference
from latent_tensor.models.hmm.reading import Sequences, in_order, read_sequences
from latent_tensor.models.hmm.tables import Tables, as_distributions
from latent_tensor.models.progress import progress_bar
from latent_tensor.tensors.format import check_cells

MAX_STATES = 256  # the third moment has this many cubed cells
_STRANGE = 20  # steps; so many without one known symbol are a mistake


class HiddenMarkovModel(DensityMixin, MomentModel):
    """p(x, h) = start[h₁] ∏ₜ transitions[hₜ₋₁, hₜ] ∏ₜ emissions[hₜ, xₜ].

    `X` is a list of sequences of any hashable symbols and any lengths, or a table with one in each
    row. A string is a sequence of characters. One sequence may come alone, and results for its
    steps then come alone too. None and NaN are gaps. A symbol that `fit` did not see counts as one
    more of those that it saw once. To model where sequences stop, append an end symbol to each.

    Args:
        n_states: The number of hidden states. It may exceed that of the symbols.
        refine: Whether a search and Baum–Welch follow the method of moments.
        n_jobs: Threads. The result is the same for any number.
        random_state: The seed.
        progress: Whether to show a bar; by default on a terminal.

    Attributes:
        start_: (states,). States are numbered by their falling share of the steps.
        transitions_: (states, states), from the row's state to the column's.
        symbols_: Those seen, sorted if they can be.
        n_iter_: The forward-backward passes, those of the search included.
        converged_: Whether the last ascent came to rest.
        notes_: What a reader should know about the fit.
    """

    _SAVED: ClassVar[dict[str, str | None]] = {
        "start_": "s",
        "transitions_": "ss",
        "_emissions": "vs",
        "_unseen": "s",
        **dict.fromkeys(["symbols_", "n_iter_", "converged_"]),
    }

    def __init__(
        self,
        n_states: int = 2,
        *,
        refine: bool = True,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        progress: bool | None = None,
    ) -> None:
        self.n_states = n_states
        self.refine = refine
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    @classmethod
    def from_probabilities(cls, start: Any, transitions: Any, emissions: Any) -> Self:
        """A model with these numbers. `emissions` has a row a state, and a column a symbol."""
        shown = pd.DataFrame(emissions)
        if not shown.columns.is_unique:
            raise ValueError("Each symbol must have one column of the emissions.")
        model = cls(n := len(shown))
        model.start_ = as_distributions(start, (n,), "start")
        model.transitions_ = as_distributions(transitions, (n, n), "transitions")
        model._emissions = as_distributions(shown, shown.shape, "emissions").T.copy()
        model._unseen, model.symbols_ = np.zeros(n), shown.columns.to_flat_index()
        model.n_iter_, model.converged_ = 0, True
        return model._tell([])

    def fit(self, X: Any, y: None = None) -> Self:
        """Learn the start, the transitions and the emissions."""
        n_states = as_count(self.n_states, "n_states", most=MAX_STATES)
        refine, rng = self._flag("refine"), as_generator(self.random_state)
        read = in_order(read_sequences(X))
        if not len(read.symbols):
            raise ValueError("The sequences hold no symbols.")
        check_cells((len(read.symbols), 16 * n_states), "The work space")
        chains, passes = Chains(read.codes, read.bounds), []
        with open_cpu(self.n_jobs) as device, progress_bar("States", self.progress) as bar:
            fit = fit_chains(
                chains, n_states, refine, rng, device, lambda: passes.append(bar.update())
            )
        with self._all_or_nothing():
            self.start_, self.transitions_, self._emissions = fit.counts.normalised()
            self._unseen = fit.counts.unseen(chains.frequencies == 1)
            self.symbols_, self.n_iter_, self.converged_ = read.symbols, len(passes), fit.converged
        return self._tell(fit.notes)

    @property
    def emissions_(self) -> pd.DataFrame:
        """p(symbol | state): a row for each state, and a column for each symbol."""
        check_is_fitted(self)
        states = pd.RangeIndex(len(self.start_), name="state")
        return pd.DataFrame(self._emissions.T, states, self.symbols_, copy=True)

    def score_samples(self, X: Any) -> np.ndarray:
        """The log-likelihood of each sequence."""
        return self._infer(X)[1].scores()

    def score(self, X: Any, y: None = None) -> float:
        """The mean log-likelihood of a sequence."""
        return float(self.score_samples(X).mean())

    def filter(self, X: Any) -> Any:
        """p(state | the symbols up to this step): (steps, states) for each sequence."""
        read, inference = self._infer(X)
        return _laid_out(inference.beliefs(smoothed=False), read)

    def predict_proba(self, X: Any) -> Any:
        """p(state | the whole sequence): (steps, states) for each sequence."""
        read, inference = self._infer(X)
        return _laid_out(inference.beliefs(smoothed=True), read)

    def predict(self, X: Any) -> Any:
        """The likeliest path of states (Viterbi): a vector for each sequence."""
        return self.decode(X)[1]

    def decode(self, X: Any) -> tuple[Any, Any]:
        """log p(sequence, likeliest path) for each sequence, and the paths."""
        read, inference = self._infer(X)
        scores, paths = inference.best_paths()
        return float(scores[0]) if read.is_single else scores, _laid_out(paths, read)

    def sample(self, lengths: Any = 1) -> tuple[Any, Any]:
        """Draw symbols and their states: one sequence of this length, or a list for a list."""
        check_is_fitted(self)
        is_single = np.ndim(lengths) == 0
        sizes = [as_count(x, "A length", 0) for x in ([lengths] if is_single else lengths)]
        check_cells((sum(sizes),), "A sample")
        bounds, rng = np.cumsum([0, *sizes]), as_generator(self.random_state)
        codes, states = draw_steps(self.start_, self.transitions_, self._emissions.T, bounds, rng)
        drawn = Sequences(codes, self.symbols_, bounds, is_single)
        return _laid_out(self.symbols_.to_numpy()[codes], drawn), _laid_out(states, drawn)

    def _infer(self, X: Any) -> tuple[Sequences, Inference]:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        read = read_sequences(X, self.symbols_)
        # By Python's equality, which pandas lacks: to it, True is not 1.
        known = {symbol: place for place, symbol in enumerate(self.symbols_.tolist())}
        places = np.array([known.get(symbol, -1) for symbol in read.symbols.tolist()], int)
        if (places < 0).all() and (read.codes >= 0).sum() >= _STRANGE:
            raise ValueError(
                f"The model knows none of these symbols. It has such as {self.symbols_[0]!r:.30}, "
                f"and these are such as {read.symbols[0]!r:.30}."
            )
        rows = np.where(places[:, None] < 0, self._unseen, self._emissions[places])
        tables = Tables(self.start_, self.transitions_, rows)
        return read, Inference(tables, read.codes, read.bounds, self.n_jobs)

    def _check_loaded(self) -> None:
        for table in self.start_, self.transitions_, self._emissions.T:
            as_distributions(table, table.shape, "its probabilities")
        symbols = self.symbols_
        if len(symbols) != len(self._emissions) or not symbols.is_unique or self._unseen.min() < 0:
            raise ValueError("its symbols and emissions disagree")


def _laid_out(steps: np.ndarray, like: Sequences) -> Any:
    return steps if like.is_single else cut(steps, like.bounds)
