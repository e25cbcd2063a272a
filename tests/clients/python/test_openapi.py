"""schemathesis against the REST API: no 5xx, and no answer that the document does not describe.

It has a server of its own, with no rate limit, whose every outbound address is a sink in here.
"""

import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pytest
import requests

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "unsupported_method",
]

WORKFLOW = {
    "slug": "sample",
    "metadata": {"name": "Sample", "description": "One step", "version": "1.0.0"},
    "nodes": [
        {"id": "start", "type": "start", "connections": {"default": "ask"}},
        {
            "id": "ask",
            "type": "agent-directive",
            "directive": "{{task}}",
            "inputSchema": {"type": "object"},
            "connections": {"success": "ask"},
        },
        {"id": "end", "type": "end"},
    ],
}


class Sink(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


@pytest.fixture
def sink() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Sink) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def clew(tmp_path: Path, sink: str) -> Iterator[str]:
    """The URL of a server whose data is in `tmp_path`."""
    log = tmp_path / "log"
    with socket.socket() as relay, log.open("w") as output:
        # Bound and not listening, so that mail is refused and goes nowhere.
        relay.bind(("127.0.0.1", 0))
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("CLEW_") or name == "CLEW_POSTGRES_BIN_DIR"
        }
        settings = {
            "CLEW_RATE_LIMIT_PER_MINUTE": "0",
            "CLEW_OUTBOUND_ALLOW": "127.0.0.1/32",
            "CLEW_TELEGRAM_API_URL": sink,
            "CLEW_SMTP_URL": f"smtp://127.0.0.1:{relay.getsockname()[1]}?tls=none",
            "CLEW_SMTP_FROM": "clew@example.com",
        }
        up = [os.environ["TEST_CLEW"], "up", "--listen", "127.0.0.1:0", "--data-dir", tmp_path]
        server = subprocess.Popen(up, env=inherited | settings, stdout=output, stderr=output)
        try:
            deadline = time.monotonic() + 120
            while not (ready := re.search(r"ready at (\S+)/mcp", log.read_text())):
                assert server.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield ready[1]
        finally:
            server.terminate()
            server.wait()
    assert not re.findall(".*(?:ERROR|panicked).*", log.read_text())


def furnish(api: str, operator: str, sink: str) -> dict[str, Any]:
    """Make a tenant with one of everything, so that generated calls get further than a 404."""

    def call(method: str, path: str, token: str, body: object = None) -> Any:
        headers = {"Authorization": f"Bearer {token}"}
        response = requests.request(method, api + path, headers=headers, json=body, timeout=30)
        assert response.ok, response.text
        return response.json()

    new_tenant = {"slug": "acme", "owner": {"email": "lead@example.com"}}
    token = call("POST", "/tenants", operator, new_tenant)["token"]
    call("POST", "/workflows", token, WORKFLOW)
    call("PUT", "/notes/sample", token, {"value": "A note", "tags": ["a"]})
    webhook = call("POST", "/webhooks", token, {"url": sink})["id"]
    starts = [
        call("POST", "/starts", token, {"workflowId": "sample"})["startAttemptId"] for _ in range(2)
    ]
    live, ended = [call("POST", f"/starts/{start}/execute", token) for start in starts]
    call("POST", f"/runs/{ended['executionId']}/stop", token, {"reason": "Enough"})
    call("PUT", "/pools/sample", token, {"members": ["lead"], "leaseSeconds": 3600})
    for _ in range(5):
        call("POST", "/runs", token, {"workflowId": "sample", "pool": "sample"})
    hook = {"webhook": "github", "secret": "sample"}
    call("PUT", "/triggers/sample", token, {"on": hook, "signal": {"name": "go", "key": "k"}})
    claim = call("POST", "/pools/sample/claims", token, {"runner": "sample"})["claimId"]
    return {
        "operator": operator,
        "member": token,
        "sink": sink,
        "workflow": WORKFLOW,
        "endedRun": ended["executionId"],
        "names": {
            "/webhooks/{id}": webhook,
            "/tenants/{tenant}": "default",
            "/members/{member}/channels": "owner",
            "/workflows/{workflow}": "sample",
            "/versions/{revision}": 1,
            "/versions/{version}": 1,
            "/notes/{key}": "sample",
            "/settings/{key}": "retention.days",
            "/pools/{pool}": "sample",
            "/triggers/{trigger}": "sample",
            "/claims/{claim}": claim,
            "/starts/{start}": starts[0],
            "/runs/{run}": live["executionId"],
            "/attempts/{attempt}": live["step"]["attemptId"],
        },
    }


def test_the_api_is_as_its_document_says(clew: str, sink: str, tmp_path: Path) -> None:
    api = f"{clew}/api/v1"
    world = furnish(api, (tmp_path / "operator-token").read_text().strip(), sink)
    hooks = {
        "SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("openapi_hooks.py")),
        "TEST_WORLD": json.dumps(world),
    }
    options = (
        f"--checks {','.join(CHECKS)} --seed 1 --max-examples 15 --phases examples,coverage,fuzzing "
        "--generation-database none --max-redirects 0 --suppress-health-check all --warnings off"
    )
    run = [sys.executable, "-m", "schemathesis.cli", "run", f"{api}/openapi.json", *options.split()]
    assert subprocess.run(run, env=os.environ | hooks, cwd=tmp_path, check=False).returncode == 0
