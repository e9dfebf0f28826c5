"""The page, in Chromium. It loads nothing but the test's own server."""

import base64
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import CHAT, PATIENCE_S, SANITIZED, Server, chat
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium")
CONFORMANCE = os.environ.get("WASTE_CONFORMANCE_DIR")
IMAGES = Path(__file__).parents[1] / "data" / "images"
expect.set_options(timeout=PATIENCE_S * 1000)


@pytest.fixture(scope="module")
def browser():
    if SANITIZED or not CHROMIUM:
        pytest.skip("the browser adds nothing to a sanitizer's run" if SANITIZED else "chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser):
    """Opens a server's page. Its .fetched lists what it has asked for, and an error in its scripts fails the test."""
    contexts, errors = [], []

    def open_page(server, most_tokens="8", **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_S * 1000)
        page.fetched = []
        page.on("request", lambda request: page.fetched.append(request.url.removeprefix(server.url)))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(server.url)
        page.get_by_role("button", name="Settings").click()
        page.get_by_label("Most tokens").fill(most_tokens)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors


def send(page, text):
    """Returns the body of the request."""
    expect(page.get_by_label("Model")).to_have_value("tiny")
    page.get_by_label("Message", exact=True).fill(text)
    with page.expect_request(f"**{CHAT}") as request:
        page.get_by_role("button", name="Send").click()
    return request.value.post_data_json


def reload_after_reply(page):
    """A reply shows its last note before its stream ends, and only then is the conversation kept."""
    expect(page.get_by_role("button", name="Send")).to_be_visible()
    page.reload()


def script_reply(page, *deltas):
    """Stands in for a model that says just this."""
    chunks = "".join(f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n" for delta in deltas)
    page.route(f"**{CHAT}", lambda route: route.fulfill(body=chunks + "data: [DONE]\n\n"))


def test_the_files_need_no_key_but_all_that_they_show_does(model):
    with Server(model, "--api-key", "k") as server:
        response = server.call("/")
        assert (response.status, response.getheader("Content-Type")) == (200, "text/html; charset=utf-8")
        assert "default-src 'none'" in response.getheader("Content-Security-Policy")
        assert server.call("/page/main.js").status == 200
        assert [server.call(path).status for path in ("/page/absent.js", "/page/../status", "/status")] == [
            404,
            404,
            401,
        ]
        for headers in [{"Host": "page.invalid"}, {"Origin": "http://page.invalid"}]:
            assert server.call("/", headers=headers).status == 403


def test_status_names_the_bottleneck_once_there_has_been_a_reply(model):
    with Server(model) as server:
        assert server.json("/status")["loaded"]["bottleneck"] == ""
        server.json(CHAT, chat("hello", max_tokens=32))
        loaded = server.json("/status")["loaded"]
        assert loaded["bottleneck"].endswith(".")
        assert loaded["tokens"] == 32 and loaded["rss_bytes"] > 0


def test_a_chat_with_a_key_and_a_file_outlasts_a_reload(visit, model):
    with Server(model, "--api-key", "sesame", "--batch", "1") as server:
        page = visit(server)
        for key in ("wrong", "sesame"):
            page.get_by_label("API key").fill(key)
            page.get_by_role("button", name="Use this key").click()
            expect(page.get_by_role("alert", include_hidden=True)).to_have_text("that key is wrong" * (key == "wrong"))
        files = {"notes.txt": "é\r\n\tb\r\n".encode("utf-16"), "old.txt": b"caf\xe9"}
        page.locator("#files").set_input_files(
            [{"name": name, "mimeType": "text/plain", "buffer": data} for name, data in files.items()]
        )
        expect(page.get_by_role("alert")).to_have_text("old.txt is neither an image nor UTF-8 text")

        assert send(page, "Why?")["messages"] == [{"role": "user", "content": "File notes.txt:\né\n\tb\n\nWhy?"}]
        expect(page.locator(".assistant .note")).to_contain_text("8 written")
        expect(page.locator("#bottleneck")).to_have_text(re.compile(r"\(.*\d.*\)"))  # the figures behind it
        expect(page.locator("#memory")).to_have_text(re.compile(r"\d MiB of \d"))
        expect(page.locator("#stages .name")).to_contain_text(["predict", "fetch", "merge"])

        reload_after_reply(page)
        history = send(page, "And?")["messages"]
        asked = {"messages": history[:1], "max_tokens": 8}
        answer = json.loads(server.call(CHAT, asked, {"x-api-key": "sesame"}).data)["choices"][0]["message"]["content"]
        assert [message["content"] for message in history[1:]] == [answer, "And?"]


@pytest.mark.skipif(not CONFORMANCE, reason="WASTE_CONFORMANCE_DIR is not set")
def test_images_are_shown_sent_and_kept_and_a_broken_one_comes_back(visit):
    with Server(Path(CONFORMANCE or "", "forward", "k3", "model.waste"), "--vision", "--model-id", "tiny") as server:
        page = visit(server, most_tokens="2")
        expect(page.get_by_label("Model")).to_have_value("tiny")
        page.locator("#files").set_input_files([IMAGES / "alpha.png", IMAGES / "lossy.webp", IMAGES / "baseline.jpg"])
        page.get_by_role("button", name="Remove lossy.webp").click()
        *images, text = send(page, "Which?")["messages"][0]["content"]
        assert text == {"type": "text", "text": "Which?"}
        assert [image["image_url"]["url"] for image in images] == [
            f"data:image/{kind};base64,{base64.b64encode((IMAGES / name).read_bytes()).decode()}"
            for kind, name in [("png", "alpha.png"), ("jpeg", "baseline.jpg")]
        ]
        expect(page.locator(".assistant .note")).to_contain_text("2 written")

        reload_after_reply(page)
        expect(page.locator(".user img")).to_have_count(2)
        assert page.locator(".user img").first.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
        expect(page.get_by_label("Model")).to_have_value("tiny")
        page.locator("#files").set_input_files({"name": "cut.png", "mimeType": "image/png", "buffer": b"\x89PNG"})
        expect(page.locator("#attachments li")).to_have_count(1)
        assert send(page, "")["messages"][0]["content"][:2] == images
        expect(page.get_by_role("alert")).to_contain_text("cut.png")
        expect(page.locator("#attachments li")).to_contain_text("cut.png")
        expect(page.locator("#log article")).to_have_count(2)


def test_an_image_is_refused_at_once_by_a_model_that_cannot_see(visit, server):
    page = visit(server)
    expect(page.get_by_label("Model")).to_have_value("tiny")
    page.locator("#files").set_input_files(IMAGES / "alpha.png")
    expect(page.get_by_role("alert")).to_contain_text("alpha.png is an image, which needs a model that sees")
    expect(page.locator("#attachments li")).to_have_count(0)


def test_a_long_prompt_shows_its_progress_and_stop_gives_it_back(visit, slow_server):
    page = visit(slow_server)
    text = "x" * 8000
    send(page, text)
    expect(page.locator(".assistant .note")).to_have_text(re.compile(r"Reading the prompt: [1-9]\d* of 80\d\d tokens"))
    expect(page.locator("#disk")).to_have_text(re.compile(r"[1-9].* [KM]iB/s"))
    expect(page.locator("#stages .busy").nth(1)).to_have_text(re.compile(r"[1-9]\d*% busy"))
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_label("Message", exact=True)).to_have_value(text)
    expect(page.locator("#log article")).to_have_count(0)
    slow_server.await_metric("requests_running", 0)


def test_the_picture_keeps_the_last_span_that_was_all_work(visit, server):
    status = server.json("/status")
    assert status["loaded"]["running"] == 0

    def reading(time_s, busy_s, running):
        stages = [{**stage, "busy_s": busy_s} for stage in status["loaded"]["stages"]]
        return {"uptime_s": time_s, "loaded": {**status["loaded"], "model": "m", "stages": stages, "running": running}}

    draw = """async (readings) => {
      const { drawPipeline } = await import("./page/pipeline.js");
      readings.forEach(drawPipeline);
      return document.querySelector("#stages .busy").textContent;
    }"""
    page = visit(server)
    assert page.evaluate(draw, [reading(1, 0, 1), reading(2, 0.8, 1), reading(3, 0.9, 0)]) == "80% busy"
    assert page.evaluate(draw, [reading(1, 0, 0), reading(2, 0.2, 0), reading(3, 0.2, 0)]) == "20% busy"


def test_a_refusal_is_shown_and_costs_no_text(visit, server):
    page = visit(server)
    send(page, "x" * 600)
    expect(page.get_by_role("alert")).to_contain_text("A new chat has all the room")
    expect(page.get_by_label("Message", exact=True)).to_have_value("x" * 600)


def test_markdown_is_drawn_and_fits_a_phone(visit, server):
    page = visit(server, viewport={"width": 360, "height": 700})
    table = "|a|b|\n|-|-|\n|1 < 2|" + "wide" * 40 + "|"
    code = "if (a < b && c) {" + " more();" * 30
    script_reply(
        page, {"reasoning_content": "Hm."}, {"content": "**Bo"}, {"content": f"ld**\n\n{table}\n\n```\n{code}\n```"}
    )
    send(page, "**mine**")
    expect(page.locator(".assistant strong")).to_have_text("Bold")
    expect(page.locator(".assistant td").first).to_have_text("1 < 2")
    expect(page.locator(".assistant pre")).to_have_text(code)
    expect(page.locator(".assistant .reasoning div")).to_have_text("Hm.")
    expect(page.locator(".user .text")).to_have_text("**mine**")
    overflows = "[document.documentElement, document.getElementById('log')].some(e => e.scrollWidth > e.clientWidth)"
    assert not page.evaluate(overflows)


def test_what_a_model_writes_stays_text_and_fetches_nothing(visit, server):
    """With the page's Content-Security-Policy off, since that is the second guard."""
    page = visit(server, bypass_csp=True)
    leak = f"{server.url}/leak"
    tags = [f'<img src="{leak}" onerror="document.title=1">', "<script>document.title=1</script>", "a <b>b</b> <T>"]
    tags += [f'<link rel="stylesheet" href="{leak}">', f"<style>p {{ background: url({leak}) }}</style>"]
    links = [f"![a chart]({leak})", "[script](javascript:document.title=1)", "[own](/metrics)", "- [x] done"]
    script_reply(page, {"reasoning_content": tags[0]}, {"content": "\n\n".join(tags + links)})
    send(page, tags[0])

    reply = page.locator(".assistant .text")
    expect(reply.get_by_role("link", name="a chart")).to_have_attribute("href", leak)
    for text in ["<img src=", "<script>", "a <b>b</b> <T>", "<link rel=", "<style>", "☑ done"]:
        expect(reply).to_contain_text(text)
    expect(page.locator("#log :is(img, script, link, style, input, b)")).to_have_count(0)
    assert all(link.get_attribute("href").startswith(leak) for link in reply.get_by_role("link").all())
    assert page.title() == "waste-pipe"
    assert {path for path in page.fetched if not path.startswith("/page/")} == {"/", "/status", CHAT}
