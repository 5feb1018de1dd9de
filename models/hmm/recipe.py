"""Find three moods behind the clicks of a shop's visitors."""

import numpy as np
import pandas as pd

import latent_tensor as lt

planted = lt.datasets.make_sequences(400, 3, 6, stickiness=0.8, random_state=2)
pages = np.array(["home", "search", "item", "reviews", "basket", "help"])
visits = [pages[each] for each in planted.sequences]

model = lt.HiddenMarkovModel(3).fit(visits)
print(model.emissions_.round(2))
print(model.transitions_.round(2))
print("After home, search, item:", model.filter(["home", "search", "item"])[-1].round(2))
found, true = np.concatenate(model.predict(visits)), np.concatenate(planted.states)
print(pd.crosstab(true, found, rownames=["planted"], colnames=["found"]))
