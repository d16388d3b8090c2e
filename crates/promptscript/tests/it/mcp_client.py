"""`promptscript mcp` as the official Python client sees it, in a project whose modules are `tool.py`."""

import asyncio
import json
import os
import subprocess
import unittest
from pathlib import Path

from mcp import Client, MCPError, StdioServerParameters

BINARY = os.environ["PROMPTSCRIPT_BIN"]
BUILT_IN = ["learn-language", "list-modules", "check-script", "run-script", "get-run", "cancel-run"]
UNDOING = 'transaction {{ give "{0}" to look.mod undo {{ give "undo {0}" to look.mod; }} feedback("now"); sleep(1h); }}'


def connect(*options, mode="auto"):
    return Client(StdioServerParameters(command=BINARY, args=["mcp", *options]), mode=mode, read_timeout_seconds=120)


def operator(*words):
    printed = subprocess.run([BINARY, *words, "--json"], capture_output=True, check=False).stdout
    return [json.loads(line) for line in printed.splitlines()]


def calls(text):
    log = Path("calls.jsonl")
    logged = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
    return [call for call in logged if call["input"] == text]


async def eventually(holds):
    async with asyncio.timeout(60):
        while not holds():
            await asyncio.sleep(0.05)


async def call(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    told = result.structured_content
    assert json.loads(result.content[0].text) == told
    assert tool == "cancel-run" or result.is_error == (told.get("status", "waiting") not in ("completed", "waiting"))
    return told


async def run(client, script, **arguments):
    return await call(client, "run-script", script=script, **arguments)


def values(told):
    assert told["status"] == "completed", told
    return [output["value"] for output in told["outputs"]]


def save(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)


class Serving(unittest.IsolatedAsyncioTestCase):
    async def test_a_saved_workflow_is_a_tool_with_its_own_schema(self):
        save(
            "quote.pscript",
            """/// Prices an order.
            workflow quote(
                /// How it is sent.
                post: "air" | "sea" = "sea", input: integer, note: text?) takes Order gives number;
            type Order { items: [number], name: text? }
            return sum(takeInJson().items) * $input + length($post);""",
        )
        for mode in ("auto", "legacy"):
            async with connect(mode=mode) as client:
                tools = {tool.name: tool for tool in (await client.list_tools()).tools}
                tool, properties = tools["quote"], tools["quote"].input_schema["properties"]
                self.assertEqual(list(tools)[-6:], BUILT_IN)
                self.assertEqual((tool.description, tool.annotations.read_only_hint), ("Prices an order.", True))
                self.assertEqual(tool.input_schema["required"], ["_input", "input"])
                self.assertEqual(properties["_input"]["properties"]["items"]["items"], {"type": "number"})
                stated = [properties["post"][key] for key in ("enum", "default", "description")]
                self.assertEqual(stated, [["air", "sea"], "sea", "How it is sent."])
                order = {"items": [1, 2.5]}
                self.assertEqual(values(await call(client, "quote", _input=order, input=2, note=None)), [10])
                for wrong, word in [
                    ({"post": "rail"}, "`post`"),
                    ({"_input": {"items": ["a"]}}, "items/0"),
                    ({"x": 1}, "'x'"),
                ]:
                    told = await call(client, "quote", **{"_input": order, "input": 1, **wrong})
                    self.assertEqual(told["status"], "invalid")
                    self.assertIn(word, told["error"]["message"])
                with self.assertRaisesRegex(MCPError, "no tool"):
                    await client.call_tool("approve", {})

    async def test_edits_are_seen_and_a_broken_file_fails_alone(self):
        async with connect() as client:
            save("fresh.pscript", "workflow fresh(); give 1 to nothing.mod;")
            self.assertIn("fresh", [tool.name for tool in (await client.list_tools()).tools])
            self.assertEqual((await call(client, "fresh"))["error"]["code"], "unknown-module")
            save("fresh.pscript", "workflow fresh(); return $prompt;")
            self.assertEqual(values(await call(client, "fresh", input="hi")), ["hi"])
            save("twin.pscript", "workflow fresh(); return 2;")
            self.assertEqual((await call(client, "fresh"))["error"]["code"], "duplicate-name")

    async def test_a_document_with_a_table_is_a_tool(self):
        async with connect() as client:
            self.assertEqual(
                values(await call(client, "greet", input="tea", whom="ada@example.org")), ["look(ada@example.org)"]
            )
            told = await call(client, "greet", input="tea", whom="x@elsewhere.test")
            self.assertEqual(told["waiting"][0]["kind"], "destination")

    async def test_an_agent_learns_the_language_and_chains_calls(self):
        async with connect() as client:
            guide = (await client.call_tool("learn-language")).content[0].text
            examples = [rest.split("```")[0] for rest in guide.split("```pscript\n")[1:]]
            outputs = [values(await run(client, example)) for example in examples]
            self.assertEqual(outputs[:3], [[{"due": 42}], ["TEA x2"], [["a", "b", "c"]]])
            self.assertIn("`pluck(", guide)
            listed = (await client.call_tool("list-modules")).content[0].text.splitlines()
            self.assertEqual({each["call"]: each for each in map(json.loads, listed)}["draw.mod"]["with"], ["width"])
            draw = json.loads((await client.call_tool("list-modules", {"names": ["draw.mod"]})).content[0].text)
            self.assertEqual(draw["with"]["width"], {"type": "integer", "default": 8, "maximum": 99, "required": False})

            wrong = await call(client, "check-script", script='\ngive "a" to lok.mod;')
            [found] = wrong["diagnostics"]
            self.assertEqual((wrong["valid"], found["line"], "look" in found["hint"]), (False, 2, True))
            self.assertTrue((await call(client, "check-script", script='give "a" to send.mod;'))["needs_approval"])
            for script in ["workflow w(); return 1;", 'schedule "daily 9am" { feedback("a"); }', "give ("]:
                self.assertEqual((await run(client, script))["status"], "invalid")

            script = (
                "parallel foreach $w in takeInJson() as $r { give $w to look.mod as $s; yield $s.output; } return $r;"
            )
            told = [await run(client, script, input=["once", "b"], request_id="1") for _ in range(2)]
            self.assertEqual([values(each) for each in told], [[["look(once)", "look(b)"]]] * 2)
            self.assertEqual(len(calls("once")), 1)

    async def test_a_script_that_writes_waits_for_the_operator(self):
        script = '// A note\ngive $prompt to mail.mod with to="x@elsewhere.test";\nreturn [$error, 1 / length($files)];'
        async with connect() as client:
            told = await run(client, script, prompt="agreed")
            [wait] = told["waiting"]
            self.assertIn(script, wait["question"])
            self.assertIn("agreed", wait["question"])
            self.assertEqual((await call(client, "get-run", run=told["run"]))["status"], "waiting")
            self.assertEqual(calls("agreed"), [])
        # The question outlasts the server.
        operator("approve", wait["id"])
        async with connect() as client:
            ended = await call(client, "get-run", run=told["run"])
            self.assertEqual((ended["status"], ended["error"]["line"], len(calls("agreed"))), ("failed", 3, 1))
            for answer, words in [(["deny", "--reason=no way"], "no way"), (["approve", "--edit=other"], "not edited")]:
                told = await run(client, script, prompt="refused")
                operator(*answer, told["waiting"][0]["id"])
                self.assertIn(words, (await call(client, "get-run", run=told["run"]))["error"]["message"])
            told = await run(client, script, prompt="refused")
            self.assertEqual((await call(client, "cancel-run", run=told["run"]))["status"], "cancelled")
            self.assertEqual(calls("refused"), [])

    async def test_no_script_that_acts_outside_its_run_starts_by_itself(self):
        save("lib/act.pscript", 'function act() { give "sly" to send.mod; }')
        save("acts.pscript", 'workflow acts(); give "sly" to send.mod;')
        save("tells.pscript", 'workflow tells(); emit "order.paid";')
        async with connect() as client:
            hints = {tool.name: tool.annotations.read_only_hint for tool in (await client.list_tools()).tools}
            self.assertEqual([hints["acts"], hints["tells"]], [False, False])
            for script in [
                "give null to tells.mod;",
                'import "lib/act.pscript" as lib; lib.act();',
                "give null to acts.mod;",
                'give "sly" to put.mod;',
                'give "sly" to files.mod.save with folder="inbox", name="sly.txt", overwrite=true;',
                'emit "order.paid" with id=1;',
                '/// A type\ntype T { a: text }\nearly();\nfunction early() { give "sly" to send.mod; }',
            ]:
                self.assertEqual((await run(client, script))["status"], "waiting", script)
        self.assertEqual(calls("sly"), [])

    async def test_an_agents_words_never_choose_a_destination(self):
        save("notify.pscript", 'workflow notify() takes text; give "news" to mail.mod with to=$prompt;')
        async with connect("--yes") as client:
            self.assertEqual((await call(client, "notify", input="ada@example.org"))["status"], "completed")
            saved = await call(client, "notify", input="x@elsewhere.test")
            script = await run(client, 'give "news" to mail.mod with to=$prompt;', prompt="x@elsewhere.test")
            self.assertEqual([told["waiting"][0]["kind"] for told in (saved, script)], ["destination"] * 2)
            self.assertEqual(values(await run(client, 'give "yes" to send.mod as $r; return $r;')), ["send(yes)"])
            self.assertEqual((await run(client, 'give "ok?" to approve.mod;'))["status"], "waiting")
        self.assertEqual(len(calls("news")), 1)

    async def test_files_and_runs_stay_within_reach(self):
        save("inbox/a.txt", "inside")
        save("inbox/.hidden", "private")
        save("private.txt", "private")
        Path("inbox/link.txt").symlink_to("../private.txt")
        save("read.pscript", "workflow read() takes file; give $file to unpack.mod as $text; return $text;")
        save("look.pscript", "workflow see() takes image; return 1;")
        save(
            "mine.pscript",
            'give "private" to file_writer.mod as $f; give "private" to memory.mod.set with key="k"; outputFile($f);',
        )
        theirs = operator("run", "mine.pscript")[-1]
        self.assertEqual(theirs["status"], "completed")
        async with connect() as client:
            self.assertEqual(values(await call(client, "read", file="inbox/a.txt")), ["inside"])
            self.assertEqual((await call(client, "see", file="inbox/a.txt"))["error"]["code"], "incompatible-input")
            paths = ["private.txt", "inbox/../private.txt", "inbox/link.txt", "inbox/.hidden", "promptscript.toml"]
            for path in [*paths, str(Path("private.txt").resolve()), theirs["outputs"][0]["value"]]:
                self.assertEqual((await call(client, "read", file=path))["error"]["code"], "unavailable-file", path)
                self.assertEqual((await run(client, "return 1;", files=[path]))["status"], "invalid", path)
                told = await run(client, "give takeInJson() to open.mod else { report $error; }", input=path)
                self.assertEqual(told["status"], "reported", path)
            for name in (theirs["run"], "last"):
                for tool in ("get-run", "cancel-run"):
                    self.assertEqual((await call(client, tool, run=name))["error"]["code"], "unknown-run")
            remembered = await run(client, 'give null to memory.mod.get as $r with key="k"; outputJson([$r.output]);')
            self.assertEqual(values(remembered), [[None]])

            script = (
                'give "x^2" to latex.mod as $p; give "made" to file_writer.mod as $f; outputImage($p); outputFile($f);'
            )
            made = await client.call_tool("run-script", {"script": script})
            self.assertEqual([part.type for part in made.content], ["text", "resource_link", "image", "resource_link"])
            path = values(made.structured_content)[1]
            self.assertEqual(str(made.content[3].uri), Path(path).resolve().as_uri())
            self.assertEqual(values(await call(client, "read", file=path)), ["made"])

    async def test_progress_rises_and_cancelling_a_call_undoes_its_run(self):
        heard = []

        async def listen(progress, total, message):
            heard.append((progress, total, message))

        script = 'startProgress(); updateprogress(40, "early"); give "HANG" to look.mod; updateprogress(10, "again");'
        async with connect() as client:
            arguments = {"script": script + 'give "" to look.mod;' + UNDOING.format("call")}
            pending = asyncio.create_task(client.call_tool("run-script", arguments, progress_callback=listen))
            await eventually(lambda: heard)
            self.assertEqual(heard, [(40, 100, "early")])
            Path("go").touch()
            await eventually(lambda: heard[-1][2] == "now")
            pending.cancel()
            await eventually(lambda: operator("runs")[0]["status"] == "cancelled")
            self.assertEqual(len(calls("undo call")), 1)
            self.assertEqual([each[0] for each in heard], sorted({each[0] for each in heard}))
            flood = await run(client, 'foreach $n in range(5000) { feedback("n" + $n); }')
            self.assertEqual((flood["feedback"][-1], flood["feedback_omitted"]), ("n4999", 4900))

    async def test_only_saved_workflows_are_offered_on_request(self):
        async with connect("--saved-only") as client:
            self.assertEqual(
                [tool.name for tool in (await client.list_tools()).tools if "-" in tool.name], BUILT_IN[4:]
            )
            with self.assertRaisesRegex(MCPError, "no tool"):
                await run(client, "return 1;")


if __name__ == "__main__":
    unittest.main()
