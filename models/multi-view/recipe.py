"""Find three kinds of respondent in a survey with unanswered questions."""

import numpy as np
import pandas as pd

import latent_tensor as lt

planted = lt.datasets.make_views(3000, 3, n_labels=[3] * 6, n_columns=[1])
*codes, income = planted.views
answers = np.array(["no", "unsure", "yes"])
survey = pd.DataFrame({f"q{i}": answers[each] for i, each in enumerate(codes)})
survey = survey.assign(income=income[:, 0])
survey = survey.mask(np.random.default_rng(0).random(survey.shape) < 0.1)

model = lt.MultiViewMixture(3).fit(survey)
print("Weights:", model.weights_.round(2), "planted:", planted.weights.round(2))
print(model.probabilities_["q0"].round(2))
print(pd.crosstab(planted.classes, model.predict(survey), rownames=["planted"], colnames=["found"]))
