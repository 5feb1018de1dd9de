import pytest

import latent_tensor as lt
from latent_tensor.datasets import make_communities


@pytest.fixture(params=["topics", "communities"])
def model(request, themed_texts):
    odd = "<b>\x1b[2J"
    if request.param == "topics":
        return lt.TopicModel(3).fit(themed_texts[0]).rename({0: "<b>"})
    return lt.CommunityModel().fit(odd + make_communities(200, 3).graph.edges().astype(str))


def test_a_fitted_model_prints_a_line_for_each_component_and_text_stays_text(model):
    caption, *lines = str(model).splitlines()
    assert ": 3." in caption and [line.split()[0] for line in lines] == ["0", "1", "2"]
    assert "<b>" in lines[0] and "\x1b" not in lines[0]
    page = model._repr_mimebundle_()["text/html"]
    assert page.count("<tr>") >= 3 and "&lt;b&gt;" in page and "<b>" not in page


def test_an_unfitted_model_prints_its_parameters():
    assert str(lt.TopicModel(3)) == "TopicModel(n_topics=3)"
    assert lt.CommunityModel()._repr_mimebundle_() == {"text/plain": "CommunityModel()"}
