"""The workflow of `scaling.py steps` on Temporal's Python SDK. Run with a server's address, it is the worker."""

import asyncio
import sys
import uuid
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import Worker

QUEUE = "python"


@activity.defn
async def echo(given: int) -> int:
    return given


@workflow.defn
class Count:
    @workflow.run
    async def run(self, calls: int) -> int:
        x = 0
        while x < calls:
            x = await workflow.execute_activity(echo, x + 1, start_to_close_timeout=timedelta(minutes=1))
        return x


async def start_run(address: str, calls: int) -> int:
    client = await Client.connect(address)
    return int(await client.execute_workflow(Count.run, calls, id=str(uuid.uuid4()), task_queue=QUEUE))


async def work(address: str) -> None:
    await Worker(await Client.connect(address), task_queue=QUEUE, workflows=[Count], activities=[echo]).run()


if __name__ == "__main__":
    asyncio.run(work(sys.argv[1]))
