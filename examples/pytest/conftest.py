"""Gives each test a reprise run of its own. Copy this file, then: reprise run -- pytest"""

import json
import os
import urllib.request

import pytest


def control(method, url, body=None):
    request = urllib.request.Request(url, json.dumps(body).encode() if body else None, method=method)
    with urllib.request.urlopen(request) as response:
        return json.load(response)


@pytest.fixture(autouse=True)
def reprise(request, tmp_path, monkeypatch):
    """The base URL of this test's run. Clients that the test makes use it unasked."""
    proxy = os.environ.get("REPRISE_URL")
    if not proxy:
        pytest.fail("Start the tests with: reprise run -- pytest", pytrace=False)
    options = {
        "name": request.node.nodeid[:200],
        "workspace": str(request.config.rootpath),
        "temp": str(tmp_path),
        "command": os.environ.get("PYTEST_XDIST_TESTRUNUID"),
    }
    url = control("POST", f"{proxy}/_reprise/runs", options)["url"]
    for name, value in list(os.environ.items()):
        if value == proxy or value.startswith(f"{proxy}/"):
            monkeypatch.setenv(name, url + value[len(proxy) :])
    yield url
    # A strict miss fails the test, even if the code under test swallowed the error.
    report = control("DELETE", url)
    if report["refused"]:
        pytest.fail(report["text"], pytrace=False)
