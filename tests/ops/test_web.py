"""The web page, served by the real command, and looked at in real Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from prometheus_client.parser import text_string_to_metric_families

from policies import blockers as b
from policies.overview import Subject
from policies.threads import Thread
from runner.settings.web import Web
from tests.rigs.recorded import ENV, TOKEN, Recorded, Served, cardcrew, said

NASTY = "<img src=x onerror=\"document.title='hit'\"> {{ 7*7 }} **x** " + "W" * 300
WEB_TOKEN = "a-token-that-is-long-enough"


@pytest.fixture
def shop(tmp_path):
    return Recorded(tmp_path).past(20).host().busy_week().save()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("no Chromium: install it, as .ci/run does")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def test_page_shows_a_fleet_in_light_and_dark_and_on_a_phone(browser, shop, tmp_path):
    other = Recorded(tmp_path, "other")
    other.pull(2, NASTY, b.NeedsApproval(), b.RedCheck(NASTY, "javascript:alert(1)"), hours=0)
    other.card(3, NASTY, b.WaitsForSlot(), needs=[1])
    other.subjects.append(Subject(Thread("card", "3"), NASTY, "javascript:x", "card-3"))
    other.session("card-3.1", NASTY)
    other.log("card-3.1", said(NASTY + TOKEN))
    other.save()
    with shop.running(), Served(tmp_path) as served, browser.new_page() as page:
        requested, complaints = [], []
        page.on("request", lambda request: requested.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(served.url)

        first = page.locator("#next li").first
        for text in ("Re-review #41", "unblocks 7 approved PRs", "waiting 6 days"):
            expect(first).to_contain_text(text)
        assert first.get_by_role("link").get_attribute("href") == f"{shop.url}/pulls/41"
        expect(page.locator("main .notice")).to_contain_text("other The worker is stopped.")
        expect(page.locator("#queue .ref")).to_have_text(["#66", "#64"])
        expect(page.locator("#chains circle")).to_have_count(8)
        expect(page.locator("#chains path")).to_have_count(8)
        expect(page.locator("#throughput h2 b")).to_have_text("20")
        expect(page.locator("#disk polyline")).to_have_count(2)
        assert page.locator("#cost rect").last.bounding_box()["width"] > 0

        def background(scheme):
            page.emulate_media(color_scheme=scheme)
            colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
            return int(colour.removeprefix("rgb(").split(",")[0])

        assert background("dark") < 50 < 200 < background("light")

        page.set_viewport_size({"width": 360, "height": 740})
        for path in ("/", "/other", "/other/jobs/card-3"):
            page.goto(served.url + path)
            assert page.evaluate("document.documentElement.scrollWidth") == 360
            expect(page.locator("main")).to_contain_text(NASTY)
            expect(page.locator("main img, a[href^=javascript]")).to_have_count(0)
            assert TOKEN not in page.content()
        assert all(url.startswith(served.url + "/") for url in requested)
        assert complaints == []


def test_sessions_page_has_a_stable_address_and_follows_the_agent_live(browser, shop):
    with (
        Served(shop.config, ENV | {"CARDCREW_WEB_TOKEN": WEB_TOKEN}) as served,
        browser.new_page(http_credentials={"username": "me", "password": WEB_TOKEN}) as page,
    ):
        page.goto(served.url)
        page.locator("#sessions a").click()
        expect(page).to_have_url(Web(url=served.url).job_url(shop.folders.root.name, "card-70"))
        expect(page.locator(".log")).to_contain_text("1 failed, 41 passed")

        shop.log("card-70.1", *[said("Thinking.")] * 50, said("Found it."))

        expect(page.get_by_text("Found it.")).to_be_in_viewport()
        served.process.terminate()
        expect(page.get_by_role("alert")).to_be_visible()


def test_without_a_token_only_this_machine_is_served(shop):
    with Served(shop.config) as served:
        get = served.http.get
        assert get("/", headers={"Host": "localhost:9000"}).status_code == 200
        for headers in ({"Host": "evil.example"}, {"Host": "["}, {"X-Real-IP": "192.0.2.1"}):
            for path in ("/", "/metrics", "/shop/jobs/card-70"):
                assert get(path, headers=headers).status_code == 403
        assert served.http.post("/").status_code == 405
        for path in ("/nope", "/shop/jobs/card-1", "/shop/jobs/..%2F..", "/-/..%2Fserver.py"):
            assert get(path).status_code in (403, 404)
        taken = served.url.removeprefix("http://")
        assert "already in use" in cardcrew(shop.config, "web", "--listen", taken, code=2)
    assert "HOST:PORT" in cardcrew(shop.config, "web", "--listen", "here", code=2)
    with shop.config.open("a") as settings:
        settings.write('[web]\nurl = "https://crew.example.org"')
    assert "Set CARDCREW_WEB_TOKEN" in cardcrew(shop.config, "web", "--listen", "0", code=2)


def test_address_beyond_loopback_needs_a_token_and_a_broken_file_does_not_hide_one(shop):
    folder = shop.config.parent
    with Served(folder) as served:
        assert served.http.get("/").status_code == 200
        (folder / "other.toml").write_text("[board")
        (folder / "other.env").write_text(f"CARDCREW_WEB_TOKEN={WEB_TOKEN}")
        assert served.http.get("/").status_code == 503
    refusal = cardcrew(shop.config, "web", "--listen", "0.0.0.0:0", code=2)
    assert "Set CARDCREW_WEB_TOKEN" in refusal


def test_metrics_need_the_token_and_healthz_follows_the_worker(shop):
    with Served(shop.config, ENV | {"CARDCREW_WEB_TOKEN": WEB_TOKEN}) as served:
        get = served.http.get
        for wrong in ("", "Bearer no", "Basic !", f"Bearer {WEB_TOKEN}x"):
            assert get("/metrics", headers={"Authorization": wrong}).status_code == 401
        assert get("/healthz").status_code == 503
        with shop.running():
            assert get("/healthz").status_code == 200
            scraped = get("/metrics", headers={"Authorization": f"Bearer {WEB_TOKEN}"}).text

    values = {
        (sample.name.removeprefix("cardcrew_"), *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(scraped)
        for sample in family.samples
    }
    assert values["worker_up", "shop"] == values["health", "DNS", "shop"] == 1
    assert values["actions", "shop"] == 3
    assert values["waiting", "reviewer", "shop"] == 2
    assert values["pulls_merged_total", "shop"] == values["sessions_ended_total", "build", "shop"]
    assert values["pulls_merged_total", "shop"] == 20
