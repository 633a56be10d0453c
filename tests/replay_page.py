"""Opening a replay page in a browser, and reading and working it as a person would."""

from selenium.webdriver import ActionChains
from waiting import until

from gt_race_env.view.replay import save_page

# Firefox has no console log for WebDriver to read, so the page is made to keep its own.
WATCH_ERRORS = """<script>errors = [];
for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"])
  addEventListener(kind, (event) => errors.push(`${kind}: ${event.message ?? event.reason ?? event.blockedURI}`));
</script>"""
AFTER_DRAWING = "requestAnimationFrame(() => setTimeout(() => arguments[arguments.length - 1]((() => {{ {} }})())))"


class Page:
    def __init__(self, browser, recording, path, address, width=None):
        """With a `width`, the page is in a frame, since neither browser makes a window as narrow as a phone."""
        self.browser = browser
        save_page(recording, path)
        path.write_text(path.read_text("utf-8").replace("<style>", WATCH_ERRORS + "<style>", 1), "utf-8")
        if width:
            phone = path.with_stem("phone")
            phone.write_text(f'<iframe src="{path.name}{address}" width={width} height=700 frameborder=0></iframe>')
            browser.get(phone.as_uri())
            browser.switch_to.frame(0)
        else:
            browser.get(path.as_uri() + address)
        until(lambda: self.script("return performance.getEntriesByName('ready').length + errors.length"))
        assert self.errors == []

    def script(self, code, *arguments):
        """Runs once the page has drawn what it was last asked to."""
        return self.browser.execute_async_script(AFTER_DRAWING.format(code), *arguments)

    def texts(self, selector):
        return self.script("return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)

    def text(self, selector):
        (text,) = self.texts(selector)
        return text

    def standings(self, selector):
        """The text of one part of each row, from the top of the screen down."""
        code = """return [...document.querySelectorAll('#tower .row')].sort((a, b) => a.offsetTop - b.offsetTop)
            .map(row => row.querySelector(arguments[0]).textContent)"""
        return self.script(code, selector)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def click_row(self, list_id, words):
        self.browser.find_element("xpath", f"//*[@id='{list_id}']/button[contains(., '{words}')]").click()

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def colour_at(self, right, ahead):
        """Of the view, so many metres from the followed car."""
        code = """const view = document.getElementById('view'), metre = view.height / 75;
            const [x, y] = [view.width / 2 + arguments[0] * metre, 0.67 * view.height - arguments[1] * metre];
            return [...view.getContext('2d').getImageData(x, y, 1, 1).data.slice(0, 3)]"""
        return self.script(code, right, ahead)

    def read_frames(self, count, *selectors):
        """Step through frames, and return the texts that each selector finds in each."""
        code = """const [count, selectors, done] = arguments, read = [];
            const texts = (selector) => [...document.querySelectorAll(selector)].map(e => e.textContent);
            (function next() {
                read.push(selectors.map(texts));
                if (read.length === count) return done(read);
                document.getElementById('step-on').click();
                requestAnimationFrame(next);
            })()"""
        return self.browser.execute_async_script(code, count, selectors)

    def settled_address(self):
        """Waits for longer than the page ever holds back a change of address."""
        return self.browser.execute_async_script("setTimeout(() => arguments[0](location.hash), 150)")

    @property
    def time(self):
        return self.script("return Number(document.getElementById('scrub').value)")

    @property
    def errors(self):
        return self.script("return errors")
