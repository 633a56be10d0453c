"""Headless Chromium and Firefox for testing pages. They open local files, reach no host and report nothing."""

import contextlib
import os
import shutil

import pytest
from selenium import webdriver
from waiting import PATIENCE

# Selenium Manager, which downloads drivers and sends statistics, never runs when it is given both paths.
os.environ |= {"SE_AVOID_STATS": "true", "SE_OFFLINE": "true"}

CHROMIUM_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",  # a container's is small enough to crash a tab
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1440,900",
)
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,  # no DNS over HTTPS either
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.update.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
    "fission.autostart": False,  # this and the next save processes
    "dom.ipc.processPrelaunch.enabled": False,
}


def _find(browser, driver):
    paths = shutil.which(browser), shutil.which(driver)
    if not all(paths):
        pytest.skip(f"{browser} and {driver} are not installed")
    return paths


def _patient(browser):
    browser.command_executor.client_config.timeout = PATIENCE
    browser.set_script_timeout(PATIENCE)
    return browser


@contextlib.contextmanager
def open_chromium():
    options = webdriver.ChromeOptions()
    options.binary_location, driver = _find("chromium", "chromedriver")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    # The sandbox starts neither as root nor on GitHub's Ubuntu, whose AppArmor denies it user namespaces.
    no_sandbox = "GITHUB_ACTIONS" in os.environ or (hasattr(os, "geteuid") and os.geteuid() == 0)
    for flag in CHROMIUM_FLAGS + ("--no-sandbox",) * no_sandbox:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chromium:
        yield _patient(chromium)


@contextlib.contextmanager
def open_firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location, driver = _find("firefox", "geckodriver")
    for flag in ("--headless", "--width=1440", "--height=900"):
        options.add_argument(flag)
    options.preferences.update(FIREFOX_PREFERENCES)
    service = webdriver.FirefoxService(driver, env=os.environ | {"MOZ_CRASHREPORTER_DISABLE": "1"})
    with webdriver.Firefox(options, service) as firefox:
        yield _patient(firefox)


def console_errors(chromium):
    """Since the last call."""
    return [entry["message"] for entry in chromium.get_log("browser") if entry["level"] == "SEVERE"]
