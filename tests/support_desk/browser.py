"""Uses the support desk in headless Chromium. Each scene has a new desk and a new model.

Usage: browser.py PROGRAM [SCREENSHOT FOLDER [SCENE…]]
"""

import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import Browser, Error, Locator, Page, expect, sync_playwright
from servers import MARKUP, Desk, Model

QUESTION = "I was charged twice. Can I get a refund?"


@dataclass
class Stage:
    page: Page
    desk: Desk
    model: Model
    shoot: Callable[[str], object]


def button(page: Page, name: str) -> Locator:
    return page.get_by_role("button", name=name, exact=True)


def say(page: Page, text: str) -> None:
    expect(button(page, "Send")).to_be_enabled()
    page.get_by_label("Message").fill(text)
    page.get_by_label("Message").press("Enter")


def answers(page: Page, *texts: str) -> None:
    expect(page.locator(".text")).to_have_text(list(texts))
    expect(button(page, "Regenerate")).to_be_visible()


def refund_through_reloads_and_crashes(stage: Stage) -> None:
    page = stage.page
    stage.model.may_finish.clear()
    say(page, QUESTION)
    for _ in ("streamed", "reloaded"):
        expect(page.locator(".text")).to_have_text("Let")
        expect(page.locator(".user")).to_have_text(QUESTION)
        page.reload()
    expect(button(page, "Stop")).to_be_visible()
    stage.model.may_finish.set()
    expect(page.locator(".approval")).to_contain_text("Refund $30 to the customer?")
    expect(page.locator(".evidence")).to_contain_text(["Charged twice in March", "refund the second charge"])
    expect(button(page, "Approve")).to_be_enabled()
    expect(page.locator("nav a")).to_have_text([QUESTION])
    stage.shoot("approval")
    assert stage.desk.refunds() == []
    assert not any("north" in body or "Damaged goods" in body for body in stage.model.requests)

    # The server dies with the refund made and its answer half written. Nobody presses anything.
    stage.model.may_finish.clear()
    button(page, "Approve").click()
    expect(page.locator(".text").last).to_have_text("The")
    page.reload()
    expect(page.locator(".refund")).to_have_text("The refund of $30 was paid.")
    stage.desk.kill()
    expect(page.get_by_role("alert")).to_contain_text("The connection is lost")
    stage.model.may_finish.set()
    stage.desk.start()
    for _ in ("streamed", "reloaded"):
        answers(page, "Let me read the ticket.", "I will refund the second charge.", "The refund is on its way.")
        expect(page.locator(".handoff")).to_have_text("Handed over to billing.")
        expect(page.locator("#money")).to_have_text("$80 paid, $30 refunded")
        expect(page.locator(".approval, #trouble:visible")).to_have_count(0)
        page.reload()
    assert stage.desk.refunds() == [(1, 30)]

    # A new answer keeps the refund, and asks for no second one.
    stage.model.may_finish.clear()
    button(page, "Regenerate").click()
    expect(page.locator(".text").last).to_have_text("The")
    stage.model.may_finish.set()
    answers(page, "Let me read the ticket.", "I will refund the second charge.", "The refund is on its way.")
    expect(page.locator(".refund")).to_have_text("The refund of $30 was paid.")

    say(page, "Refund it again.")
    expect(page.locator(".approval")).to_contain_text("$30 has been refunded already.")
    assert "So far 30 dollars" in stage.model.requests[-1]

    [(table,)] = stage.desk.query("SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE '%evidence'")
    stage.desk.query(f"DELETE FROM {table}")
    page.reload()
    expect(page.locator(".evidence")).to_have_text("The evidence has been deleted.")
    say(page, "Say Never mind.")
    expect(page.locator(".text").last).to_have_text("Never mind.")
    expect(page.locator(".refund").last).to_have_text("The refund of $30 was not approved.")
    assert stage.desk.refunds() == [(1, 30)]


def double_click_approves_once(stage: Stage) -> None:
    page = stage.page
    say(page, "I want two refunds.")
    button(page, "Approve").dblclick(delay=150)
    expect(page.locator(".refund")).to_have_text(["The refund of $30 was paid."])
    # However the next card comes to lie under the pointer, a second click is no decision.
    expect(button(page, "Approve")).to_be_enabled()
    button(page, "Approve").dispatch_event("click", {"detail": 2})
    button(page, "Deny").click()
    expect(page.locator(".text").last).to_have_text("No refund was made.")
    assert stage.desk.refunds() == [(1, 30)]


def model_hangs_and_fails(stage: Stage) -> None:
    page = stage.page
    stage.model.may_finish.clear()
    say(page, "Say one two")
    expect(page.locator(".text")).to_have_text("one")
    button(page, "Stop").click()
    expect(page.locator(".ending")).to_contain_text("The answer was stopped.")
    stage.model.may_finish.set()

    stage.model.is_failing = True
    say(page, "Say three")
    for _ in ("streamed", "reloaded"):
        expect(page.locator(".error")).to_have_text("Something went wrong. Please try again.Try again")
        stage.shoot("failed")
        page.reload()
    stage.model.is_failing = False
    button(page, "Try again").click()
    answers(page, "one", "three")
    expect(page.locator(".user")).to_have_text(["Say one two", "Say three"])

    say(page, "nothing")
    expect(page.locator(".error")).to_contain_text("The assistant could not answer.")
    notices = {"length": "grew too long", "content_filter": "filter", "read, then nothing": "no answer"}
    for question, notice in notices.items():
        say(page, question)
        expect(page.locator(".ending").last).to_contain_text(notice)
    page.reload()
    expect(page.locator(".ending")).to_contain_text(["stopped", "grew too long", "filter", "no answer"])


def connection_is_lost(stage: Stage) -> None:
    page = stage.page
    stage.desk.kill()
    say(page, "Say hello")
    expect(page.locator(".error")).to_contain_text("Not sent: Say hello")
    stage.desk.start()
    page.reload()
    button(page, "Send again").click()
    answers(page, "hello")
    expect(page.locator(".user, .error")).to_have_text(["Say hello"])


def tenants_stay_apart(stage: Stage) -> None:
    page = stage.page
    say(page, QUESTION)
    expect(page.locator(".approval")).to_be_visible()
    page.get_by_label("Message").fill("A private draft")
    north = page.url
    chat = north.rsplit("/", 1)[1]
    for ticket, expected in [(1, "There is no such ticket."), (3, "[]")]:
        url = f"{stage.desk.url}/tickets/{ticket}/chat/{chat}/messages"
        assert page.request.get(url, headers={"x-demo-tenant": "south"}).text() == expected

    page.route("**/tickets", lambda route: route.abort())
    page.get_by_label("Tenant").select_option("south")
    expect(page.get_by_role("alert")).to_be_visible()
    expect(page.locator("#log > *, #ticket option, nav a")).to_have_count(0)
    expect(page.get_by_label("Message")).to_have_value("")
    page.unroute("**/tickets")
    expect(page.locator("#ticket option")).to_have_text(["The kettle arrived dented"])
    expect(page.locator("#log > *, nav a")).to_have_count(0)

    page.go_back()
    expect(page.locator(".approval")).to_be_visible()
    expect(page.get_by_label("Message")).to_have_value("A private draft")
    for fragment in ["nobody/9/x", "%E0%A4%A", "north/3", "north/1/..", "///"]:
        page.goto(f"{stage.desk.url}/#{fragment}")
        page.reload()
        expect(page.locator("#subject")).to_have_text("Charged twice in March")
        expect(page.get_by_role("alert")).to_be_hidden()


def two_tabs_edit_and_list(stage: Stage) -> None:
    page = stage.page
    other = page.context.new_page()
    other.goto(page.url)
    say(page, "Say first")
    answers(other, "first")
    stage.model.may_finish.clear()
    say(other, "Say second thoughts")
    expect(page.locator(".text")).to_have_text(["first", "second"])
    say(page, "Say third")
    stage.model.may_finish.set()
    for tab in (page, other):
        answers(tab, "first", "second thoughts", "third")

    button(page, "Edit").first.click()
    page.get_by_label("Your new words").fill(f"Say {MARKUP}")
    button(page, "Save").click()
    for tab in (page, other):
        answers(tab, MARKUP)
        expect(tab.locator(".user, nav a")).to_have_text([f"Say {MARKUP}"] * 2)
        expect(tab.locator("body img, body b")).to_have_count(0)
    other.close()

    button(page, "New conversation").click()
    say(page, "Say another")
    answers(page, "another")
    expect(page.locator("nav a")).to_have_text(["Say another", f"Say {MARKUP}"])
    page.locator("nav a").last.click()
    answers(page, MARKUP)


def typing_and_scrolling(stage: Stage) -> None:
    page = stage.page
    message = page.get_by_label("Message")
    say(page, "  \n ")
    stage.model.may_finish.clear()
    message.fill("Count")
    button(page, "Send").click()
    expect(page.locator(".text")).to_have_text("Line")
    page.keyboard.type("And then")
    stage.model.may_finish.set()
    expect(button(page, "Regenerate")).to_be_in_viewport()
    expect(page.locator(".user")).not_to_be_in_viewport()
    expect(message).to_be_focused()
    expect(message).to_have_value("And then")
    assert len(stage.model.requests) == 1

    # Whoever has scrolled up to read is left there.
    stage.model.may_finish.clear()
    say(page, "Count")
    expect(page.locator(".text").last).to_have_text("Line")
    page.locator("#log").hover()
    page.mouse.wheel(0, -5000)
    expect(page.locator(".user").first).to_be_in_viewport()
    stage.model.may_finish.set()
    expect(button(page, "Regenerate")).to_be_attached()
    expect(page.locator(".user").first).to_be_in_viewport()
    page.set_viewport_size({"width": 380, "height": 640})
    expect(button(page, "Send")).to_be_in_viewport(ratio=1)
    stage.shoot("phone")


SCENES = [
    refund_through_reloads_and_crashes,
    double_click_approves_once,
    model_hangs_and_fails,
    connection_is_lost,
    tenants_stay_apart,
    two_tabs_edit_and_list,
    typing_and_scrolling,
]


def play(scene: Callable[[Stage], None], browser: Browser, folder: str) -> None:
    shots = Path(sys.argv[2] if len(sys.argv) > 2 else folder)
    model = Model()
    model.may_finish.set()
    desk = Desk(sys.argv[1], f"{folder}/{scene.__name__}.db", model)
    context = browser.new_context(viewport={"width": 900, "height": 560})
    context.set_default_timeout(60_000)
    page = context.new_page()
    errors: list[Error] = []
    page.on("pageerror", lambda error: errors.append(error))
    try:
        page.goto(desk.url)
        expect(page.locator("#subject")).to_have_text("Charged twice in March")
        scene(Stage(page, desk, model, lambda name: page.screenshot(path=shots / f"{name}.png")))
    finally:
        page.screenshot(path=shots / f"{scene.__name__}.png")
        desk.kill()
        context.close()
    assert errors == [], errors
    print(f"{scene.__name__}: passed", flush=True)


def main() -> None:
    expect.set_options(timeout=60_000)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        chromium = shutil.which("chromium") or sys.exit("chromium is not on PATH")
        browser = playwright.chromium.launch(executable_path=chromium)
        for scene in [globals()[name] for name in sys.argv[3:]] or SCENES:
            play(scene, browser, folder)


if __name__ == "__main__":
    main()
