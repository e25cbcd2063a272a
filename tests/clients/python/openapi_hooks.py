"""Gives schemathesis's calls a token and the names of real things, and keeps their URLs at home."""

import json
import os
import re
import zlib
from typing import Any

import schemathesis

WORLD = json.loads(os.environ["TEST_WORLD"])
FOR_THE_OPERATOR = ("/tenants", "/encryption-keys")
UPLOADS = ("POST /workflows", "PUT /workflows/{workflow}")
GRANTED_WAITS = [form(seconds) for seconds in range(1, 51) for form in (int, str)]


def confine(value: Any, key: str = "") -> Any:
    """The server calls the URLs that it is given, so each one becomes the sink's."""
    match value:
        case str() if key.lower().endswith("url") or re.search("(?i)https?:", value):
            return WORLD["sink"]
        case dict():
            return {name: confine(field, name) for name, field in value.items()}
        case list():
            return [confine(item, key) for item in value]
    return value


def use_real_names(case: schemathesis.Case) -> None:
    for part, name in WORLD["names"].items():
        if part in case.path:
            case.path_parameters[re.findall("{(.+?)}", part)[0]] = name
    if case.operation.label in UPLOADS and isinstance(case.body, dict):
        case.body = WORLD["workflow"] | case.body
    # A live run's stream has no end, and the other calls need that run to stay live.
    if case.path.endswith(("/events", "/stop")):
        case.path_parameters["run"] = WORLD["endedRun"]


def cut_wait_short(fields: object) -> None:
    """A wait that the server would grant outlasts schemathesis's patience."""
    if isinstance(fields, dict) and fields.get("waitSeconds") in GRANTED_WAITS:
        fields["waitSeconds"] = 0


@schemathesis.hook
def before_call(_: object, case: schemathesis.Case, kwargs: dict[str, Any]) -> None:
    case.body = confine(case.body)
    cut_wait_short(case.query)
    cut_wait_short(case.body)
    token = WORLD["operator" if case.path.startswith(FOR_THE_OPERATOR) else "member"]
    case.headers["Authorization"] = f"Bearer {token}"
    # The rest keep their made-up names, as do the calls that would spoil things for the others.
    is_chosen = zlib.crc32(repr((case.path_parameters, case.query, case.body)).encode()) % 3 > 0
    if is_chosen and case.method != "DELETE" and not case.path.endswith("/withdraw"):
        use_real_names(case)
