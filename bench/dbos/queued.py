"""Prints how many queued one-step workflows DBOS finishes a second: `queued.py URL SECONDS`.

Python runs on one core at a time, so each core gets a process that both enqueues and executes.
"""

import multiprocessing
import os
import sys
import threading
import time
from multiprocessing.synchronize import Event, Semaphore

import psycopg
from dbos import DBOS

ENQUEUERS = 4
EXECUTING = 64
POLL_SECONDS = 0.05
# Enough that no executor waits for work, while enqueuing cannot run ahead of finishing.
BACKLOG = 512


def serve(url: str, number: int, room: Semaphore, ready: Event) -> None:
    @DBOS.step()
    def work() -> str:
        return "done"

    @DBOS.workflow()
    def one_step() -> str:
        result = work()
        room.release()
        return result

    DBOS(
        config={
            "name": "bench",
            "system_database_url": url,
            "executor_id": str(number),
            "log_level": "ERROR",
            "enable_otlp": False,
        }
    )
    DBOS.launch()
    queue = DBOS.register_queue(
        "bench", worker_concurrency=EXECUTING, polling_interval_sec=POLL_SECONDS
    )

    def enqueue() -> None:
        while room.acquire():
            queue.enqueue(one_step)

    for _ in range(ENQUEUERS):
        threading.Thread(target=enqueue).start()
    ready.set()
    threading.Event().wait()


def finished(url: str) -> tuple[int, float]:
    with psycopg.connect(url) as connection:
        query = "select count(*) from dbos.workflow_status where status = 'SUCCESS'"
        now = time.monotonic()
        [(count,)] = connection.execute(query).fetchall()
        return count, now


def main(url: str, seconds: int) -> None:
    room, processes = multiprocessing.Semaphore(BACKLOG), []
    try:
        for number in range(os.cpu_count() or 1):
            ready = multiprocessing.Event()
            process = multiprocessing.Process(target=serve, args=(url, number, room, ready))
            process.start()
            processes.append(process)
            if not ready.wait(60):
                sys.exit("DBOS has not started")
        time.sleep(seconds)
        before, began = finished(url)
        time.sleep(seconds)
        after, ended = finished(url)
        print((after - before) / (ended - began))
    finally:
        for process in processes:
            process.kill()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
