#!/usr/bin/env python3
"""Announces a worker to rollcall through Redis. Needs only redis-py.

As a script, until SIGTERM or SIGINT:

    python announce.py --redis redis://redis:6379/0 --authority edge-1 \\
        --address 192.0.2.1 --port 10201 --port-range 10205 10300

From a worker, once it listens:

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that the block ends
    extra = {
        "frontend_mode": "port",
        "port_range": [10205, 10300],
        "accepted_traffics": ["interactive"],
    }
    with Announcer("redis://redis:6379/0", "edge-1", "192.0.2.1", 10201, extra):
        serve()

Heartbeats come from a thread, so they go on while another thread is stuck.
docs/records.md describes the record and every field of `extra`.
"""

import argparse
import json
import logging
import signal
import threading
import time
import uuid

import redis

HEARTBEAT = 10  # seconds between writes
TTL = 30  # seconds that the record outlives its last write
RETRY = 1  # seconds until a failed write is tried again
TIMEOUT = 2  # seconds to wait for Redis

log = logging.getLogger("announce")


class Announcer:
    """Keeps a worker's record in Redis while its `with` block runs."""

    def __init__(self, url, authority, address, port, extra, *,
                 protocol="http", version="", group="appproxy-worker"):
        self._redis = redis.Redis.from_url(
            url, socket_timeout=TIMEOUT, socket_connect_timeout=TIMEOUT
        )
        db = self._redis.get_connection_kwargs().get("db", 0)
        self._channel = f"rollcall.{group}.hints.{db}"
        self._record = {
            "display_name": authority,
            "service_group": group,
            "version": version,
            "endpoint": {
                "address": address,
                "port": port,
                "protocol": protocol,
                "prometheus_address": "",  # Backend.AI's reader needs the key
            },
            "extra": extra,
        }
        json.dumps(self._record)  # fails here, not in the thread

    def __enter__(self):
        # An id that has said goodbye is never used again.
        self._record["id"] = str(uuid.uuid4())
        self._key = "service_discovery.{service_group}.{id}".format(**self._record)
        self._started = time.time()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="announce", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *exc_info):
        self._stop.set()
        self._thread.join()  # a later heartbeat would bring the record back
        try:
            # The goodbye comes first: a removal alone looks like a crash.
            tx = self._redis.pipeline()
            tx.publish(self._channel, self._hint("goodbye"))
            tx.delete(self._key)
            tx.execute()
        except redis.RedisError as err:
            log.warning("cannot say goodbye; the record expires within %d s: %s", TTL, err)
        self._redis.close()

    def _run(self):
        wait = 0
        while not self._stop.wait(wait):
            try:
                self._write()
                wait = HEARTBEAT
            except redis.RedisError as err:
                if wait != RETRY:
                    log.warning("cannot write the record; retrying every %d s: %s", RETRY, err)
                wait = RETRY

    def _write(self):
        # Every field is written each time, which restores a record that Redis lost.
        health = {"registration_time": self._started, "last_heartbeat": time.time()}
        record = {**self._record, "health_status": health}
        tx = self._redis.pipeline()
        tx.hset(self._key, mapping={name: json.dumps(value) for name, value in record.items()})
        tx.expire(self._key, TTL)
        new_fields, _ = tx.execute()
        if new_fields:  # a heartbeat alone needs no hint
            self._redis.publish(self._channel, self._hint("announce"))
            log.info("announced %s", self._key)

    def _hint(self, event):
        return json.dumps(
            {"event": event, "id": self._record["id"], "authority": self._record["display_name"]}
        )


def main():
    parser = argparse.ArgumentParser(description="Announce a port-mode worker until stopped.")
    parser.add_argument("--redis", required=True, metavar="URL")
    parser.add_argument("--authority", required=True, help="the worker's name")
    parser.add_argument("--address", required=True, help="the worker's hostname")
    parser.add_argument("--port", required=True, type=int, help="the worker's API port")
    parser.add_argument("--port-range", required=True, type=int, nargs=2, metavar=("FIRST", "LAST"))
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")

    extra = {
        "frontend_mode": "port",
        "port_range": args.port_range,
        "accepted_traffics": ["interactive", "inference"],
    }
    stop = threading.Event()
    for signum in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signum, lambda *_: stop.set())
    with Announcer(args.redis, args.authority, args.address, args.port, extra):
        stop.wait()


if __name__ == "__main__":
    main()
