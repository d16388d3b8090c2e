"""The client against the real binary. `cargo test` runs this, with the package on the path."""

import asyncio
import logging
import os
import signal
import subprocess
import sys
import tempfile
import threading
import unittest
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any, Literal

from promptscript import Call, Event, Failure, Project, Run, RunError, events

logging.getLogger("promptscript").disabled = True


class Client(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.project = self.enterContext(Project(self.folder))

    def start(self, script: str, **given: Any) -> Run:
        (self.folder / "main.pscript").write_text(script, encoding="utf-8")
        return self.enterContext(self.project.start("main.pscript", **given))

    def sender(self) -> list[str]:
        sent: list[str] = []

        @self.project.module(params={"to": {"destination": True, "allow": ["*@example.org"]}})
        def send(text: str, to: str = "me") -> None:
            sent.append(f"{text}>{to}")

        return sent

    def test_inputs_arrive_as_they_were_given(self) -> None:
        note = self.folder / "-a b.txt"
        note.write_text("x")
        script = """workflow w(n: integer, tags: [text], name: text, spare: text?);
            return [$prompt, takeInJson(), $n, $tags, $name, $file.name, $conversation];"""
        data, params = {"big": 2**63, "odd": "ü\x7f\u2028😀"}, {"n": 3, "tags": ["a"], "name": "12", "spare": None}
        run = self.start(script, prompt="--yes ü", input=data, params=params, files=[note], conversation=["hi"])
        self.assertEqual(run.result().value, ["--yes ü", data, 3, ["a"], "12", "-a b.txt", ["hi"]])
        with self.assertRaisesRegex(TypeError, "promt"):
            self.start("", promt="x")

    def test_a_keyword_that_is_none_is_not_given(self) -> None:
        run = self.start("return 1;", prompt=None, params=None, files=None, event=None, session=None)
        self.assertEqual(run.result().value, 1)

    def test_events_come_while_the_run_goes_on_and_fit_their_types(self) -> None:
        heard = threading.Event()

        @self.project.module(effect="read", source="ai")
        def hold() -> bool:
            return heard.wait(60)

        script = """feedback("a"); busythrobber(on); startProgress(); updateprogress(5, "b"); opentaskmanager;
            give null to hold.mod as $held; give "ok?" to approve.mod timeout 1d; return $held.output;"""
        run, seen = self.start(script), list[Event]()
        for event in run:
            seen.append(event)
            if event["event"] == "feedback":
                heard.set()
            elif event["event"] == "wait":
                run.approve(event)
        self.assertIs(run.result().value, True)
        names = [event["event"] for event in seen]
        self.assertEqual([names[0], names[-1], names.count("start"), names.count("end")], ["start", "end", 1, 1])
        types = {each.__annotations__["event"].__args__[0]: each for each in events.Event.__args__}
        self.assertEqual(set(types) - set(names), {"delta", "plan", "guess"})
        for event in seen:
            self.assertLessEqual(types[event["event"]].__required_keys__, set(event), event)

    def test_a_bad_end_raises_with_its_cause(self) -> None:
        with self.assertRaisesRegex(RunError, "did you mean") as invalid:
            self.start('give "a" to ecko.mod;').result()
        self.assertEqual(invalid.exception.result and invalid.exception.result.status, "invalid")
        self.assertEqual(self.project.check("main.pscript")["diagnostics"][0]["code"], "unknown-module")
        reported = self.start('outputText("so far"); report "no";').result(check=False)
        self.assertEqual((reported.status, reported.values), ("reported", ["so far"]))
        with self.assertRaisesRegex(RunError, "reported"):
            _ = reported.value
        with self.assertRaisesRegex(RunError, "does not exist"):
            self.project.run("absent.pscript")

    def test_a_signature_is_checked_before_anything_runs(self) -> None:
        @self.project.module(name="shop.price", effect="read")
        def price(item: str, count: int = 1, size: Literal["s", "l"] = "s", note: str | None = None) -> float:
            """Says "what" it costs.\n\nIn euros \\ ü."""
            return len(item) * count * (2 if size == "l" else 1)

        self.assertEqual(self.start('give "tea" to shop.mod.price as $p with size="l"; return $p;').result().value, 6)
        for clause in ['size="m"', 'count="many"', "colour=1"]:
            result = self.start(f'give "tea" to shop.mod.price with {clause};').result(check=False)
            self.assertEqual((result.status, result.run), ("invalid", None))

        def odd(when: complex) -> None: ...

        with self.assertRaisesRegex(TypeError, "complex"):
            self.project.module(odd)

    def test_files_cross_as_paths(self) -> None:
        (self.folder / "in.txt").write_text("quiet")

        @self.project.module(effect="read")
        async def shout(file: Path, call: Call) -> Path:
            await asyncio.sleep(0)
            (call.output_dir / "loud.txt").write_text(file.read_text().upper())
            return call.output_dir / "loud.txt"

        @self.project.module(effect="read")
        def elsewhere() -> Path:
            return self.folder / "in.txt"

        script = "give $file to shout.mod as $a; give null to elsewhere.mod as $b; outputFile($a); outputFile($b);"
        made = self.start(script, files=[self.folder / "in.txt"]).result().values
        self.assertEqual([path.read_text() for path in made], ["QUIET", "quiet"])

    def test_a_failure_is_retried_under_one_key_and_a_crashed_write_is_not(self) -> None:
        keys: list[str] = []

        @self.project.module
        def flaky(how: str, call: Call) -> int:
            keys.append(call.key)
            if how == "crash":
                raise ValueError("a bug")
            if len(keys) < 3:
                raise Failure("busy", retryable=True)
            return len(keys)

        script = "give $prompt to flaky.mod as $r retry 5 backoff 1ms; outputJson($r);"
        self.assertEqual((self.start(script, prompt="try").result().value["output"], len(set(keys))), (3, 1))
        crashed = self.start(script, prompt="crash").result().value
        self.assertEqual((crashed["metadata"]["error_kind"], len(keys)), ("unknown", 4))
        self.assertIn("ValueError: a bug", crashed["error"])

    def test_parallel_calls_run_at_once(self) -> None:
        together = threading.Barrier(20, timeout=60)

        @self.project.module(effect="read")
        def meet(n: int) -> int:
            together.wait()
            return n * 2

        script = "parallel foreach $n in range(20) limit 20 as $r { give $n to meet.mod as $m; yield $m.output; }"
        self.assertEqual(self.start(script + "return $r;").result().value, list(range(0, 40, 2)))

    def test_each_kind_of_answer_reaches_the_workflow(self) -> None:
        sent = self.sender()
        script = """give "Draft" to approve.mod as $text; give "Size?" to ask.mod as $size with choices=[1, 2];
            give "Again?" to approve.mod as $no else { } give $text to send.mod with to=takeInText();
            return [$text.metadata.by, $size.output, $no.metadata.reason];"""
        run = self.start(script, input="x@elsewhere.test")
        for event in run:
            if event["event"] == "wait":
                self.assertEqual(sent, [])
                if event["kind"] == "question":
                    run.answer(event, 2)
                elif event["question"] == "Again?":
                    run.deny(event, "-once is enough")
                else:
                    run.approve(event, edit="-Final" if event["kind"] == "approval" else None, by="ana")
        self.assertEqual((run.result().value, sent), (["ana", "2", "-once is enough"], ["-Final>x@elsewhere.test"]))

    def test_parallel_questions_are_each_put_once(self) -> None:
        run = self.start(
            'parallel foreach $q in ["a", "b", "c"] as $r { give $q to ask.mod; yield $lastoutput.output; } return $r;'
        )
        asked = []
        for event in run:
            if event["event"] == "wait":
                asked.append(event["question"])
                run.answer(event, event["question"] * 2)
        self.assertEqual((sorted(asked), run.result().value), (["a", "b", "c"], ["aa", "bb", "cc"]))

    def test_a_waiting_run_is_taken_up_later_and_survives_a_wrong_answer(self) -> None:
        sent = self.sender()
        script = 'give "a" to send.mod; give "?" to ask.mod as $a with choices=["b"]; give $a to send.mod;'
        first = self.start(script).result()
        self.assertEqual((first.status, sent), ("waiting", ["a>me"]))
        later = self.project.resume(first.run or "")
        [wait] = later.result().waiting
        later.answer(wait, "c")
        with self.assertRaisesRegex(RunError, "not one of the choices"):
            later.result()
        later.answer(wait, "b")
        self.assertEqual((later.result().status, sent), ("completed", ["a>me", "b>me"]))

    def test_a_write_cut_short_by_a_crash_is_not_sent_again(self) -> None:
        calls = []

        @self.project.module(source="ai")
        def pay(amount: int) -> str:
            calls.append(amount)
            reached.set()
            killed.wait(60)
            return "lost"

        reached, killed = threading.Event(), threading.Event()
        run = self.start("give 5 to pay.mod as $receipt; return $receipt;")
        with self.assertRaisesRegex(RunError, "resume run"):
            for event in run:
                if event["event"] == "task" and event["state"] == "start":
                    reached.wait(60)
                    os.kill(event["pid"], getattr(signal, "SIGKILL", signal.SIGTERM))
        killed.set()
        again = self.project.resume(run.id or "")
        [wait] = again.result().waiting
        again.done(wait, "receipt 7")
        self.assertEqual((wait["kind"], again.result().value, calls), ("unknown", "receipt 7", [5]))

    def test_cancelling_undoes_whether_the_run_is_busy_or_waits_or_is_left(self) -> None:
        sent = self.sender()
        script = 'transaction {{ give "do" to send.mod undo {{ give "undo" to send.mod; }} feedback("now"); {} }}'
        busy = self.start(script.format("sleep(1h);"))
        for event in busy:
            if event["event"] == "feedback":
                busy.cancel()
        waiting = self.start(script.format('give "?" to approve.mod;'))
        waiting.result()
        waiting.cancel()
        self.assertEqual([run.result(check=False).status for run in (busy, waiting)], ["cancelled"] * 2)
        with self.start(script.format("sleep(1h);")) as left:
            next(event for event in left if event["event"] == "feedback")
        self.assertEqual(sent, ["do>me", "undo>me"] * 3)

    def test_functions_answer_only_to_the_token(self) -> None:
        sent = self.sender()
        tables = self.project._server.tables() if self.project._server else ""
        url = next(line for line in tables.splitlines() if '"url"' in line).split('"')[-2]
        request = urllib.request.Request(url, b'{"input": "x", "params": {}, "key": "k", "output_dir": "."}')
        with self.assertRaisesRegex(urllib.error.HTTPError, "401"):
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
        self.assertEqual(sent, [])

    def test_the_manual_runs(self) -> None:
        page = (Path(__file__).parents[2] / "docs/python.md").read_text(encoding="utf-8")
        blocks = {
            kind: [rest.split("```")[0] for rest in page.split(f"```{kind}\n")[1:]] for kind in ("pscript", "python")
        }
        (self.folder / "main.pscript").write_text(blocks["pscript"][0], encoding="utf-8")
        ran = subprocess.run(
            [sys.executable, "-c", "\n".join(blocks["python"])], cwd=self.folder, capture_output=True, check=False
        )
        self.assertEqual((ran.stderr.decode(), ran.stdout.decode()), ("", page.split("```text\n")[1].split("```")[0]))


if __name__ == "__main__":
    unittest.main()
