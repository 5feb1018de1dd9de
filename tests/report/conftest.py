import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

import latent_tensor as lt


@pytest.fixture(scope="session")
def markup():
    """Text that would act, or vanish, if it were read as HTML, a template or a formula."""
    return [
        "</script><script>window.ran=1</script>",
        "<img src=x onerror=window.ran=1>",
        "<!--<script>",
        "{{ 7*7 }} &amp; \"'",
        r"$\undefined^$",
        "__proto__",
    ]


@pytest.fixture(scope="session")
def posts(themed_texts):
    texts, themes = themed_texts
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(len(texts)) * 3, "D")
    desks = np.array(["pets", "money", "space"])[themes]
    return pd.DataFrame({"text": texts, "desk": desks, "date": days, "author": np.arange(300) % 50})


@pytest.fixture(scope="session")
def topic_model(posts):
    return lt.TopicModel(3).fit(posts["text"])


@pytest.fixture(scope="session")
def edges():
    return lt.datasets.make_communities(300, 4, overlap=0.3).graph.edges().map("Nöde {}".format)


@pytest.fixture(scope="session")
def community_model(edges):
    return lt.CommunityModel(4).fit(edges)


@pytest.fixture(scope="session")
def data_of():
    def read(path):
        return json.loads(re.search(r'json">(.*?)</script>', path.read_text("utf-8"))[1])

    return read


@pytest.fixture
def no_window():
    plt = pytest.importorskip("matplotlib.pyplot")
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        # The browser may look up no host, whatever it or a page asks for.
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def visit(browser):
    """Open a file. The test fails if the page logs anything, throws, or asks for another file."""
    page, events, opened = browser.new_page(viewport={"width": 1440, "height": 1300}), [], set()
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", events.append)
    page.on("request", lambda request: request.url in opened or events.append(request.url))

    def go(path, fragment=""):
        opened.add(path.as_uri())
        page.goto(path.as_uri() + fragment)
        page.evaluate("new Promise(r => requestAnimationFrame(() => requestAnimationFrame(r)))")
        return page

    yield go
    page.close()
    assert events == []
