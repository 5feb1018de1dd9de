"""Both reports, used in headless Chromium."""

import numpy as np
import pandas as pd
import pytest

import latent_tensor as lt
from latent_tensor.report.communities import write_community_report


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def chosen(page):
    return int(texts(page, "#heading .badge")[0])


def assert_inert(page):
    assert page.evaluate("[window.ran, document.images.length, document.scripts.length]") == [
        None,
        0,
        2,
    ]


def test_the_slider_ranks_words_as_the_model_does(visit, tmp_path):
    model = lt.TopicModel(4).fit(lt.datasets.make_topics(600, 300, 4, word_concentration=1).counts)
    model.report(tmp_path / "r.html")
    page, lists = visit(tmp_path / "r.html", "#2"), []
    for weight in 1, 0.6, 0.2:
        page.fill("#relevance", str(weight))
        lists.append(texts(page, ".word .cut"))
        expected = model.top_words(20, "relevance", weight).query("topic == 2")["word"]
        assert lists[-1] == expected.astype(str).tolist()
    assert lists[0] != lists[-1]


def test_search_and_selection_drive_every_topic_panel(visit, tmp_path, topic_model, posts):
    topic_model.report(tmp_path / "r.html", posts, by="desk", time="date", cluster="author")
    page = visit(tmp_path / "r.html")
    pets, money, space = topic_model.transform(["cat dog", "bank loan", "moon star"]).argmax(axis=1)
    page.fill("#search", " TELESC")
    assert texts(page, ".item .badge") == [str(space)] and chosen(page) == space
    assert texts(page, ".word.match .cut") == ["telescope"]
    assert page.locator("#map circle.faded").count() == 2
    best = topic_model.representative(posts, 4).query(f"topic == {space}")
    assert texts(page, "article p") == best["text"].tolist()
    page.fill("#search", "zebra")
    assert texts(page, "#found") == ["Nothing found"] and not texts(page, ".item")
    page.fill("#search", "")
    page.locator("#map circle").nth(pets).click()
    shares = topic_model.prevalence(posts, by="desk").query(f"topic == {pets}")
    assert chosen(page) == pets and texts(page, "#groups .group")[::2] == shares["group"].tolist()
    drawn = [float(text[:-1]) for text in texts(page, "#groups .group")[1::2]]
    assert drawn == pytest.approx(100 * shares["share"].to_numpy(), abs=0.1)
    assert page.locator("#trend polyline").count() == 3
    page.locator(".item").nth(money).click()
    assert "bank" in texts(page, ".word .cut")[:12]
    page.keyboard.press("ArrowDown" if money == 0 else "ArrowUp")
    assert abs(chosen(page) - money) == 1


def test_search_and_selection_drive_every_community_panel(visit, tmp_path, community_model):
    model = community_model
    write_community_report(model, tmp_path / "r.html")
    page, groups = visit(tmp_path / "r.html"), model.communities()
    assert texts(page, ".item .amount") == [str(len(group)) for group in groups]
    page.locator("#map circle").nth(2).click()
    assert texts(page, "#members .cut") == groups[2][:100]
    bridges = model.bridges(1000)
    assert (
        texts(page, "#bridges .cut")
        == bridges.query("first == 2 or second == 2").index[:100].tolist()
    )
    page.check("#all-bridges")
    assert texts(page, "#bridges .cut") == bridges.index[:100].tolist()
    node = model.memberships_["community_3"].idxmax()
    page.fill("#search", node.upper().replace("Ö", "O"))
    assert chosen(page) == 3 and texts(page, "#members .match .cut") == [node]
    page.fill("#search", "")
    page.locator("#heatmap").click(position={"x": 40, "y": 40})
    first = page.evaluate("DATA.map.order[0]")
    assert chosen(page) == first
    page.locator("#heatmap").hover(position={"x": 42, "y": 42})
    rate = float(texts(page, "#tip div")[0].split("×")[0])
    assert rate == pytest.approx(model.connectivity_.iloc[first, first], rel=0.05)
    radius = float(page.locator("#map circle").first.get_attribute("r"))
    page.click("#zoom-in")
    assert float(page.locator("#map circle").first.get_attribute("r")) > 1.5 * radius


def test_users_text_stays_text_in_the_topic_report(visit, tmp_path, posts, markup):
    tokens = [
        [*text.split(), *markup] if i % 3 == 0 else text.split()
        for i, text in enumerate(posts["text"])
    ]
    documents = pd.Series(tokens, [f"{markup[0]}{i}" for i in range(300)])
    model = lt.TopicModel(3).fit(documents)
    topic = int(model.transform([tokens[0]]).argmax())
    groups = pd.Series(np.resize(markup, 300), documents.index, name=markup[1])
    model.rename({topic: markup[1]})
    model.report(
        tmp_path / "r.html", documents, by=groups, time=np.arange(300) // 100, title=markup[0]
    )
    page = visit(tmp_path / "r.html", f"#{topic}")
    assert page.title() == texts(page, "h1")[0] == markup[0]
    assert texts(page, "#heading .cut") == [markup[1]] and f"Share by {markup[1]}" in texts(
        page, "h2"
    )
    assert set(markup) <= set(texts(page, ".word .cut"))
    assert " ".join(markup) in texts(page, "article p")[0]
    assert markup[0] in texts(page, "article .cut")[0] and markup[1] in texts(page, "#trend-key")[0]
    page.fill("#search", markup[0])
    page.locator(".word.match").hover()
    assert texts(page, "#tip div")[0] == markup[0]
    assert_inert(page)


def test_users_text_stays_text_in_the_community_report(visit, tmp_path, edges, markup):
    edges = edges.replace({f"Nöde {i}": text for i, text in enumerate(markup)})
    write_community_report(lt.CommunityModel(4).fit(edges), tmp_path / "r.html")
    page = visit(tmp_path / "r.html")
    for text in markup:
        page.fill("#search", text)
        assert texts(page, "#members .match .cut") == [text]
    assert_inert(page)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_flags_and_notes_are_shown(visit, tmp_path):
    model = lt.TopicModel(4).fit(np.random.default_rng(0).poisson(0.3, (400, 200)))
    model.report(tmp_path / "r.html")
    page = visit(tmp_path / "r.html")
    assert texts(page, ".item .flag") == ["junk"] * 4
    star = lt.CommunityModel().fit(pd.DataFrame({"source": 0, "target": range(1, 30)}))
    write_community_report(star, tmp_path / "c.html")
    assert "no community structure" in texts(visit(tmp_path / "c.html"), "main > .note")[0]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("k", [1, 2])
def test_the_smallest_models_draw(visit, tmp_path, posts, edges, k):
    lt.TopicModel(k).fit(posts).report(tmp_path / "t.html", posts[:1], by="desk", time="date")
    write_community_report(lt.CommunityModel(k, exact=True).fit(edges), tmp_path / "c.html")
    for name in "t.html", "c.html":
        assert visit(tmp_path / name).locator("#map circle").count() == k
