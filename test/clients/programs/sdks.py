"""The task of task.mjs, with Python's SDKs."""

import json
import os
import sys
from pathlib import Path

MODEL = "model-a"
SYSTEM = f"Current working directory: {os.getcwd()}"
PROMPT = {"role": "user", "content": "Take a note"}
TOOL = {"name": "write", "description": "Writes a file"}
SCHEMA = {
    "type": "object",
    "properties": {"path": {"type": "string"}, "content": {"type": "string"}},
    "required": ["path", "content"],
}


def loopback_only(event, args):
    """If routing ever fails, the test breaks rather than reach a real provider."""
    if event == "socket.getaddrinfo" and args[0] not in ("127.0.0.1", b"127.0.0.1"):
        raise RuntimeError(f"A client test tried to reach {args[0]}")


def write(path, content):
    Path(path).write_text(content, encoding="utf-8")
    return f"Wrote {path}"


def ask(api, stream, final, **body):
    if not stream:
        return api.create(model=MODEL, **body)
    with api.stream(model=MODEL, **body) as events:
        return getattr(events, final)()


def chat(stream):
    from openai import OpenAI

    api = OpenAI().chat.completions
    messages = [{"role": "system", "content": SYSTEM}, PROMPT]
    tools = [{"type": "function", "function": {**TOOL, "parameters": SCHEMA}}]
    while True:
        message = ask(api, stream, "get_final_completion", messages=messages, tools=tools).choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message)
        for call in message.tool_calls:
            result = write(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def responses(stream):
    from openai import OpenAI

    api = OpenAI().responses
    items = [PROMPT]
    tools = [{"type": "function", **TOOL, "parameters": SCHEMA}]
    while True:
        response = ask(api, stream, "get_final_response", instructions=SYSTEM, input=items, tools=tools)
        calls = [item for item in response.output if item.type == "function_call"]
        if not calls:
            return response.output_text
        items += response.output
        for call in calls:
            result = write(**json.loads(call.arguments))
            items.append({"type": "function_call_output", "call_id": call.call_id, "output": result})


def anthropic(stream):
    from anthropic import Anthropic

    api = Anthropic().messages
    messages = [PROMPT]
    options = {"system": SYSTEM, "max_tokens": 1024, "tools": [{**TOOL, "input_schema": SCHEMA}]}
    while True:
        content = ask(api, stream, "get_final_message", messages=messages, **options).content
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": write(**block.input)}
            for block in content
            if block.type == "tool_use"
        ]
        if not results:
            return content[-1].text
        messages += [{"role": "assistant", "content": content}, {"role": "user", "content": results}]


sys.addaudithook(loopback_only)
variant = {"chat": chat, "responses": responses, "anthropic": anthropic}[sys.argv[1]]
for streamed in (False, True):
    print(variant(streamed))
