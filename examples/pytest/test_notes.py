import json
from pathlib import Path

import pytest
from openai import OpenAI

WRITE = {
    "type": "function",
    "function": {
        "name": "write",
        "parameters": {
            "type": "object",
            "properties": {"path": {"type": "string"}, "text": {"type": "string"}},
            "required": ["path", "text"],
        },
    },
}


@pytest.mark.parametrize("river", ["Amazon", "Congo", "Danube", "Ganges", "Mekong", "Nile", "Volga", "Yukon"])
def test_writes_a_note(river, tmp_path):
    note = tmp_path / "note.txt"
    answer = OpenAI().chat.completions.create(
        model="gpt-4o-mini",
        messages=[{"role": "user", "content": f"Write one line about the {river} to {note}"}],
        tools=[WRITE],
        tool_choice="required",
    )
    arguments = json.loads(answer.choices[0].message.tool_calls[0].function.arguments)

    # On a replay, the model names this test's directory and not the recorded one.
    assert Path(arguments["path"]) == note
    assert arguments["text"]
