"""The peers' side of engine.py: `engine_peers.py CASE COUNT`, in an empty folder, prints one JSON line.

Each case imports only its own peer, and checks its own result.
"""

import asyncio
import json
import operator
import sqlite3
import sys
import time
from collections.abc import Callable
from typing import Annotated, Any, TypedDict

Figures = dict[str, float]


class Counter(TypedDict):
    value: int
    goal: int


class Gathered(TypedDict):
    goal: int
    values: Annotated[list[int], operator.add]


def increment(value: int) -> int:
    return value + 1


def each_step(count_to: Callable[[int], int], count: int) -> Figures:
    count_to(3)
    began = time.perf_counter()
    assert count_to(count) == count
    return {"us": (time.perf_counter() - began) * 1e6 / count}


def langgraph_steps(count: int, journal: bool) -> Figures:
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import END, START, StateGraph

    graph = StateGraph(Counter).add_node("step", lambda state: {"value": increment(state["value"])})
    graph.add_edge(START, "step").add_conditional_edges("step", lambda s: END if s["value"] == s["goal"] else "step")
    saver = SqliteSaver(sqlite3.connect("journal.db", check_same_thread=False)) if journal else None
    app: Any = graph.compile(checkpointer=saver)

    def count_to(goal: int) -> int:
        config = {"recursion_limit": 2 * goal, "configurable": {"thread_id": f"to {goal}"}}
        return int(app.invoke({"value": 0, "goal": goal}, config, durability="sync" if journal else None)["value"])

    return each_step(count_to, count)


def dbos_steps(count: int) -> Figures:
    from dbos import DBOS

    # The write-ahead log is the faster of the two ways in which it can use SQLite.
    sqlite3.connect("journal.db").execute("PRAGMA journal_mode = WAL").connection.close()
    DBOS(config={"name": "bench", "system_database_url": "sqlite:///journal.db", "log_level": "ERROR"})
    step = DBOS.step()(increment)

    @DBOS.workflow()
    def count_to(goal: int) -> int:
        value = 0
        while value < goal:
            value = step(value)
        return value

    DBOS.launch()
    figures = each_step(count_to, count)
    DBOS.destroy()
    return figures


def bare_commits(count: int) -> Figures:
    database = sqlite3.connect("journal.db", isolation_level=None)
    database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE rows (content)")
    return each_step(
        lambda goal: sum(database.execute("INSERT INTO rows VALUES (zeroblob(100))").rowcount for _ in range(goal)),
        count,
    )


async def langgraph_fanout(count: int) -> Figures:
    from langgraph.graph import START, StateGraph
    from langgraph.types import Send

    async def nap(state: Any) -> dict[str, list[int]]:
        return {"values": [await asyncio.sleep(0.1, state["value"])]}

    graph = StateGraph(Gathered).add_node("nap", nap)
    graph.add_conditional_edges(START, lambda state: [Send("nap", {"value": n}) for n in range(state["goal"])])
    app: Any = graph.compile()
    await app.ainvoke({"goal": 3, "values": []})
    began = time.perf_counter()
    assert len((await app.ainvoke({"goal": count, "values": []}))["values"]) == count
    return {"ms": (time.perf_counter() - began) * 1e3}


async def monty_runs(count: int) -> Figures:
    """A waiting run is kept as a snapshot, which is how Monty holds many at once."""
    from pydantic_monty import AsyncMonty

    async with AsyncMonty() as pool:

        async def run() -> Any:
            async with pool.checkout() as session:
                paused: Any = await session.feed_start("wait(7)")
                value, snapshot = paused.args[0], paused.dump()
            await asyncio.sleep(1)
            async with pool.checkout() as session:
                paused = await session.load_snapshot(snapshot)
                return (await paused.resume({"return_value": value})).output

        await run()
        began = time.perf_counter()
        assert await asyncio.gather(*(run() for _ in range(count))) == [7] * count
        return {"ms": (time.perf_counter() - began) * 1e3}


def langgraph_checks(count: int) -> Figures:
    from langgraph.graph import END, START, StateGraph

    def check() -> int:
        graph = StateGraph(Counter).add_edge(START, "0")
        for stage in range(20):
            onward: Any = {True: str(stage + 1) if stage < 19 else END, False: END}
            graph.add_node(str(stage), lambda state: state)
            graph.add_conditional_edges(str(stage), lambda state: state["value"] > 0, onward)
        graph.compile()
        return 1

    return each_step(lambda goal: sum(check() for _ in range(goal)), count)


CASES: dict[str, Callable[[int], Figures]] = {
    "langgraph-call": lambda count: langgraph_steps(count, journal=False),
    "langgraph-step": lambda count: langgraph_steps(count, journal=True),
    "langgraph-fanout": lambda count: asyncio.run(langgraph_fanout(count)),
    "langgraph-check": langgraph_checks,
    "dbos-step": dbos_steps,
    "monty-runs": lambda count: asyncio.run(monty_runs(count)),
    "sqlite-commit": bare_commits,
}

if __name__ == "__main__":
    print(json.dumps(CASES[sys.argv[1]](int(sys.argv[2]))))
