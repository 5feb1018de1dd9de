"""Plant topics, learn them back, and see what refinement adds to the moments."""

import latent_tensor as lt
from latent_tensor.datasets import make_topics
from latent_tensor.metrics import match_topics

truth = make_topics(n_documents=5000, n_words=1000, n_topics=10)
train, held_out = truth.counts[:4500], truth.counts[4500:]

for refine in (False, True):
    model = lt.TopicModel(n_topics=10, refine=refine).fit(train)
    order, distances = match_topics(truth.topics, model.components_)
    print(
        f"{refine=}: distance {distances.mean():.3f}, perplexity {model.perplexity(held_out):.1f}"
    )
