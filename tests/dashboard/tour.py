"""Uses every page of the dashboard in Chromium. tests/stories/api.rs sets the fleet up, and kills a master on request."""

import re
import shutil
import sys

from playwright.sync_api import Locator, Page, expect, sync_playwright

PATIENCE_MS = 90_000
MARKUP = "<img src=x onerror=alert(1)>"
QUIET_CHROMIUM = ["--disable-background-networking", "--disable-component-update", "--no-proxy-server"]


def log_in(page: Page, user: str, password: str) -> None:
    expect(page.get_by_label("Checked by")).to_have_value("sharedsecret")
    page.get_by_label("Name").fill(user)
    page.get_by_label("Password").fill(password)
    page.keyboard.press("Enter")


def visit(page: Page, title: str) -> None:
    page.get_by_role("navigation").get_by_role("link", name=title).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(title)


def rows(page: Page) -> Locator:
    return page.locator(".rows .row")


def run(page: Page, target: str, function: str, argument: str, *, dry: bool = False) -> None:
    visit(page, "Run a job")
    page.get_by_label("Target").fill(target)
    page.get_by_label("Function").fill(function)
    page.get_by_label("Arguments").fill(argument)
    if function == "state.apply":
        page.get_by_label("Dry run").set_checked(dry)
    page.get_by_role("button", name="Start the dry run" if dry else "Run").click()


def see_the_mesh(page: Page) -> None:
    expect(page.locator(".site .name")).to_have_text(["test", "east"])
    expect(page.locator(".wire.good")).to_have_count(1)


def accept_a_key_by_keyboard(page: Page) -> None:
    page.keyboard.press("4")
    expect(rows(page)).to_contain_text(["<b>new"])
    for key in ["/", "ArrowDown", "Enter"]:
        page.keyboard.press(key)
    page.get_by_role("dialog").get_by_role("button", name="Accept").press("Enter")
    expect(page.get_by_text("Accepted 1 key.")).to_be_visible()
    expect(rows(page)).to_have_count(0)


def find_an_agent(page: Page) -> None:
    visit(page, "Agents")
    expect(rows(page).filter(has=page.get_by_text("connected", exact=True))).to_have_count(3)
    page.get_by_label("Search agents").fill("web2")
    expect(rows(page)).to_have_count(1)
    rows(page).click()
    expect(page.get_by_role("dialog")).to_contain_text("kernel: Linux")
    page.get_by_role("link", name="Run a job on it").click()
    expect(page.get_by_text("1 agent matches")).to_be_visible()


def run_jobs(page: Page) -> None:
    run(page, "web*", "test.echo", MARKUP.replace("=", " = "))
    expect(page.locator(".group")).to_have_text([re.compile("succeeded2 agents.*<img src = x")])
    run(page, "web*", "state.apply", "motd", dry=True)
    expect(page.get_by_text("2 would change")).to_be_visible()
    expect(page.locator(".line.added").first).to_have_text(f"+{MARKUP}")
    expect(page.locator("main img")).to_have_count(0)
    visit(page, "Jobs")
    expect(rows(page).first).to_contain_text("state.apply")
    visit(page, "Audit trail")
    page.get_by_label("Search the whole trail").fill("<B>")
    expect(rows(page)).to_have_text([re.compile("adakey.accept<b>new")])


def scroll_many_agents(page: Page) -> None:
    many = [[f"node{number}", "connected", "", "m1", "1", "192.0.2.1", "", 0] for number in range(10_000)]
    page.route("**/data/agents*", lambda route: route.fulfill(json=many))
    visit(page, "Agents")
    expect(page.get_by_text("10,000 agents")).to_be_visible()
    page.get_by_role("grid").press("End")
    expect(page.get_by_text("node9999")).to_be_in_viewport()
    assert rows(page).count() < 100, "rows out of sight are drawn"
    page.get_by_label("Search agents").fill("node777")
    expect(rows(page)).to_have_count(11)
    page.unroute("**/data/agents*")


def change_the_theme(page: Page) -> None:
    for theme, background in [("light", "rgb(244, 246, 248)"), ("dark", "rgb(14, 19, 24)")]:
        page.get_by_role("button", name="Theme").click()
        expect(page.get_by_role("button", name="Theme")).to_contain_text(theme)
        expect(page.locator("body")).to_have_css("background-color", background)


def lose_the_master(page: Page) -> None:
    visit(page, "Masters")
    expect(page.get_by_label("m0")).to_contain_text("This master is answering")
    print("kill m0", flush=True)
    input()
    expect(page.get_by_label("m0")).to_contain_text("unreachable")
    expect(page.locator(".master.leader")).to_have_count(1)
    run(page, "web1", "state.apply", "motd")
    expect(page.get_by_text("1 state: 1 changed")).to_be_visible()


def be_a_lesser_user(page: Page) -> None:
    page.get_by_role("button", name="Log out").click()
    log_in(page, "bob", "lemon-curd")
    expect(page.get_by_role("alert")).to_contain_text("bob may not read job")
    for title in ["Mesh", "Masters", "Agents", "Keys", "Audit trail"]:
        visit(page, title)
        expect(page.get_by_role("alert")).to_contain_text("bob may not")
    run(page, "web2", "test.ping", "")
    expect(page.locator("form").get_by_role("alert")).to_contain_text("bob may not run test.ping")
    run(page, "web1", "test.ping", "")
    expect(page.get_by_text("1 succeeded")).to_be_visible()
    visit(page, "Jobs")
    expect(rows(page)).to_have_count(1)


def main(url: str) -> None:
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium") or shutil.which("chromium-browser")
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM).new_page()
        page.set_default_timeout(PATIENCE_MS)
        errors: list[str] = []
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("console", lambda line: errors.append(line.text) if "Security Policy" in line.text else None)
        page.goto(url)
        log_in(page, "ada", "wrong")
        expect(page.get_by_role("alert")).to_have_text("The name or the password is wrong.")
        log_in(page, "ada", "lemon-curd")
        see_the_mesh(page)
        assert page.evaluate("document.cookie") == "", "scripts can read the token"
        accept_a_key_by_keyboard(page)
        find_an_agent(page)
        run_jobs(page)
        scroll_many_agents(page)
        change_the_theme(page)
        lose_the_master(page)
        be_a_lesser_user(page)
        assert not errors, errors


if __name__ == "__main__":
    main(sys.argv[1])
