"""What every client must be able to do. typescript/scenario.ts holds the same checks."""

import json
import re
from pathlib import Path
from typing import Any, Protocol

CRATES = Path(__file__).resolve().parents[3] / "crates"
TOOLS = [
    "artifacts",
    "context",
    "help",
    "list",
    "lock",
    "manage",
    "notes",
    "session",
    "settings",
    "start",
    "step",
    "token",
]


class Client(Protocol):
    """The part of a connected client that both SDKs have in common."""

    async def list_tools(self) -> Any: ...

    async def call_tool(self, name: str, arguments: dict[str, Any]) -> Any: ...

    async def list_prompts(self) -> Any: ...

    async def get_prompt(self, name: str, arguments: dict[str, str]) -> Any: ...

    async def list_resources(self) -> Any: ...

    async def read_resource(self, uri: Any) -> Any: ...


def _crate_file(path: str) -> str:
    return (CRATES / path).read_text(encoding="utf-8")


async def _call(client: Client, name: str, **arguments: Any) -> str:
    # The SDKs name their attributes differently, but agree on the wire names.
    result = (await client.call_tool(name, arguments)).model_dump(by_alias=True)
    assert not result["isError"], result
    [block] = result["content"]
    assert block["type"] == "text"
    return str(block["text"])


def _labelled(label: str, reply: str) -> str:
    match = re.search(rf"^{label}: (\S+)$", reply, re.MULTILINE)
    assert match, f"no {label} in:\n{reply}"
    return match[1]


async def check_catalog(client: Client, instructions: str | None) -> None:
    assert instructions is not None
    assert instructions.startswith(_crate_file("core/briefing/texts/protocol.md").strip())
    assert sorted(tool.name for tool in (await client.list_tools()).tools) == TOOLS

    assert "quick-task" in [prompt.name for prompt in (await client.list_prompts()).prompts]
    [message] = (await client.get_prompt("quick-task", {"task": "Tidy up"})).messages
    assert "Tidy up" in message.content.text

    uris = [resource.uri for resource in (await client.list_resources()).resources]
    [page] = [uri for uri in uris if str(uri).startswith("clew://manual/quickstart")]
    assert "# A first run" in (await client.read_resource(page)).contents[0].text


async def complete_quick_task(client: Client) -> None:
    """Follow a recorded run of quick-task, with one refused answer and one replay on the way."""
    trace = json.loads(_crate_file("domain/library/builtin/traces/quick-task.complete.json"))
    workflow_id = "clew/quick-task"
    listed = json.loads(await _call(client, "list"))
    assert workflow_id in [workflow["id"] for workflow in listed["workflows"]]

    prepared = await _call(
        client, "start", action="prepare", workflowId=workflow_id, task=trace["task"]
    )
    process_id = _labelled("Process ID", prepared)
    start_attempt_id = _labelled("Start attempt ID", prepared)
    reply = await _call(client, "start", action="execute", startAttemptId=start_attempt_id)

    async def answer(shown: str, fields: dict[str, Any]) -> str:
        attempt_id = _labelled("Step attempt ID", shown)
        return await _call(client, "step", processId=process_id, attemptId=attempt_id, input=fields)

    for index, step in enumerate(trace["steps"]):
        assert f"Your next task: {step['directive']}" in reply
        assert f"Success criteria: {step['completionCondition']}" in reply
        if index == 0:
            refusal = await answer(reply, {**step["input"], "goal": 7})
            assert "VALIDATION ERROR" in refusal
            assert _labelled("Step attempt ID", refusal) != _labelled("Step attempt ID", reply)
            reply = refusal
        following = await answer(reply, step["input"])
        if index == 1:
            assert await answer(reply, step["input"]) == following
        reply = following
    assert "Workflow completed successfully" in reply

    # The history must show the refusal, and nothing for the replay.
    history = json.loads(await _call(client, "session", action="history", executionId=process_id))
    outcomes = [entry["outcome"] for entry in history["entries"] if entry["kind"] == "step"]
    assert outcomes == ["refused"] + ["accepted"] * len(trace["steps"])
