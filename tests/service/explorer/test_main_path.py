"""From a search to the evidence and back, behind nginx and in Firefox."""

from balancer import balancer
from browsers import watching
from exploring import card, copied_command, expect_answer, predicted, run_in_shell
from firefox import ENTER, running_firefox
from playwright.sync_api import expect
from servers import require


def test_behind_nginx_under_a_path_prefix(blank_page, demo, tmp_path):
    require("nginx")
    with balancer(tmp_path, [demo.port], prefix="/graphs/mckgc") as url, watching(blank_page, f"{url}/") as page:
        page.goto(f"{url}/")
        page.get_by_role("combobox").fill("Andora")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="borders ?").click()
        page.get_by_label("Show known facts").check()
        expect(predicted(page).first).to_have_text("France")
        card(page, "Known facts").get_by_role("link", name="France").click()
        expect(page).to_have_title("France · MCKGC")
        page.go_back()
        expect(predicted(page).first).to_have_text("France")
        command = copied_command(page, "Predictions")
        assert f"{url}/predict/tail" in command
        expect_answer(page, run_in_shell(command))


def test_in_firefox(demo, tmp_path):
    with running_firefox(tmp_path) as firefox:
        firefox.command("Navigate", url=demo.url)
        firefox.type("//*[@id='entity-search']", f"Colommbia{ENTER}")
        firefox.find("//details[@open][@data-id='venezuela']//*[local-name()='text'][.='Colombia']")
        firefox.click("//label[.='Show known facts']")
        firefox.find("//summary[contains(., 'known')]")
        firefox.click("//button[.='Show more']")
        firefox.find("//ol[@class='predictions']/li[20]")
        firefox.click("//summary[@title='venezuela']")
        firefox.click("//details[@open]//p/a[.='Venezuela']")
        firefox.find("//h1[.='Venezuela']")
        for come_back in ("Back", "Refresh"):
            firefox.command(come_back)
            firefox.find("//ol[@class='predictions'][li[20]]//details[@open][@data-id='venezuela']")
            assert firefox.evaluate("document.title") == "Colombia · MCKGC"
        firefox.click("//option[.='uses currency']")
        firefox.find("//summary[@title='colombian_peso']")

        firefox.click("//a[.='New entity']")
        firefox.type("//textarea", "A city of about 140,000 people in Portugal.")
        firefox.click("//button[.='Predict']")
        firefox.click("//button[.='is located in ?']")
        firefox.find("//ol[@class='predictions']/li[1]//summary[@title='portugal']")
