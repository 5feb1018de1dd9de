"""Learn phrases without labels, and tell paraphrases from unrelated pairs by the vectors alone."""

import numpy as np
from sklearn.linear_model import LogisticRegression

import latent_tensor as lt

planted = lt.datasets.make_sentences(600)
model = lt.SentenceEmbedding().fit(planted.sentences[:400])

# Every second sentence is paired with another one's paraphrase.
partners = np.arange(600) - np.arange(600) % 2
labels = (planted.contents == planted.contents[partners]).all(axis=1)
second = [planted.paraphrases[i] for i in partners]
features = model.pair_features(planted.sentences, second, overlap=False, coordinates=True)

classifier = LogisticRegression(C=10, max_iter=1000).fit(features[:400], labels[:400])
score = classifier.score(features[400:], labels[400:])
print(f"Accuracy on new pairs: {score:.2f}")
