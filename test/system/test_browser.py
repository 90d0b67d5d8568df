"""examples/web, drawn on in a headless Firefox."""

import functools
import http.server
import math
import os
import shutil
import threading
import unittest

from harness import DIGITS, ROOT, TOOLS, Workplace
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait


def arc(x, y, radius_x, radius_y, start, end):
    angles = (math.radians(start + (end - start) * i / 12) for i in range(13))
    return [(round(x + radius_x * math.cos(a)), round(y + radius_y * math.sin(a))) for a in angles]


# From the middle of the canvas. The 7 is small and in a corner.
DRAWINGS = {
    0: [arc(0, 0, 55, 90, 0, 360)],
    2: [[*arc(0, -45, 45, 45, 180, 400), (-45, 90), (60, 90)]],
    3: [arc(-5, -45, 45, 45, 220, 450), arc(-5, 45, 50, 45, 270, 500)],
    7: [[(-100, -100), (-55, -100), (-85, -20)], [(-95, -58), (-50, -58)]],
}


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


class Page(Workplace):
    def setUp(self):
        super().setUp()
        shutil.copytree(ROOT / "examples/web", self.folder, dirs_exist_ok=True)
        handler = functools.partial(Quiet, directory=self.folder)
        self.server = self.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=self.server.serve_forever).start()
        self.addCleanup(self.server.shutdown)

        options = webdriver.FirefoxOptions()
        options.add_argument("-headless")
        options.binary_location = str(TOOLS / "bin/FirefoxApp/firefox")
        variables = os.environ | {"LD_LIBRARY_PATH": str(TOOLS / "lib"), "HOME": str(self.folder)}
        service = webdriver.FirefoxService(str(TOOLS / "bin/geckodriver"), env=variables)
        self.browser = self.enterContext(webdriver.Firefox(options, service))

    def answer(self):
        return self.browser.find_element(By.TAG_NAME, "output").text

    def open_page(self):
        self.browser.get(f"http://127.0.0.1:{self.server.server_port}/")
        WebDriverWait(self.browser, 60).until(lambda _: not self.answer().startswith("Loading"))

    def classify(self, strokes):
        self.browser.find_element(By.TAG_NAME, "button").click()
        self.assertEqual(self.answer(), "Draw in the square.")
        canvas = self.browser.find_element(By.TAG_NAME, "canvas")
        actions = webdriver.ActionChains(self.browser, duration=0)
        for first, *rest in strokes:
            actions.move_to_element_with_offset(canvas, *first).click_and_hold()
            for point in rest:
                actions.move_to_element_with_offset(canvas, *point)
            actions.release()
        actions.perform()
        return self.answer()

    def test_it_classifies_what_is_drawn(self):
        self.modelc("compile", DIGITS, "--triple=wasm32")
        self.open_page()
        for digit, strokes in DRAWINGS.items():
            self.assertIn(f"That is a {digit},", self.classify(strokes))

    def test_it_fetches_a_weights_file_or_says_that_it_cannot(self):
        self.modelc("compile", DIGITS, "--triple=wasm32", "--weights=external")
        weights = next(self.folder.glob("*.weights"))
        hidden = weights.rename(self.folder / "hidden")
        self.open_page()
        self.assertIn(f"{weights.name}: HTTP status 404", self.answer())
        hidden.rename(weights)
        self.open_page()
        self.assertIn("That is a 0,", self.classify(DRAWINGS[0]))


if __name__ == "__main__":
    unittest.main()
