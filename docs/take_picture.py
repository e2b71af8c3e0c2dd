"""Make graph.png again from the demo's graph: `make demo`, then `python docs/take_picture.py`."""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

GRAPH = Path(".demo/lineage.html").absolute()
VIEW = "#/graph?view=columns&focus=customer_value&dataset=customer_value&column=lifetime_value"

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    tab = browser.new_page(viewport={"width": 1500, "height": 660}, device_scale_factor=1.5)
    tab.goto(GRAPH.as_uri() + VIEW)
    tab.wait_for_selector(".row.selected")
    # It holds the time of the export.
    tab.locator(".note").evaluate("(note) => note.remove()")
    tab.get_by_label("Fit to the window").dispatch_event("click")
    tab.screenshot(path=Path(__file__).with_name("graph.png"))
