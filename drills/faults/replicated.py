"""The rig on replicated stores. `up` and the senders share a machine; the second set has one."""

import secrets
from contextlib import AbstractContextManager
from typing import Any

import pymongo
from celery import Celery

from drills.faults.network import Network
from drills.faults.programs import until
from drills.faults.replicas import MongoMembers, RedisMembers
from drills.faults.rig import Rig
from lazarus_tasks.client import sentinel_sender
from lazarus_tasks.client._primary import Primary
from lazarus_tasks.store import sentinel

FIRST, SECOND = "first", "second"


class ReplicatedRig(Rig):
    """While it is open, the thread that opened it is on the first machine."""

    def _prepare_stores(self) -> dict[str, Any]:
        self.network = network = Network(
            [FIRST, SECOND, *RedisMembers.names(), *MongoMembers.names()]
        )
        self._exits.callback(network.close)
        # These may have to fetch their servers, which nothing inside the network can.
        self._redis = RedisMembers(network, self.data, self.folder)
        self._mongo = MongoMembers(network, self.data, self.folder)
        self._exits.enter_context(network.inside(FIRST))
        self._address, self._second_address = network.address[FIRST], network.address[SECOND]
        self._env["LAZARUS_INGEST_TOKEN"] = secrets.token_hex(16)
        self.stores = {store.name: store for store in (self._redis, self._mongo)}
        for store in self.stores.values():
            self._exits.callback(store.close)
            for machine in store.machines:
                store.start(machine)
        self._mongo.initiate()
        if not until(self.is_whole, 300, 0.5):
            raise RuntimeError(f"The replicas did not start; see {self.folder}")
        redis = {"masterName": "lazarus", "sentinelPassword": self._redis.sentinel_password}
        return {"redis": redis | {"url": self._redis.url}, "mongodb": {"uri": self._mongo.url}}

    def _connect(self, state: dict[str, Any]) -> dict[str, str]:
        url, password = self._redis.url, self._redis.sentinel_password
        primary = Primary.at(url, "lazarus", password)
        self.redis, _ = sentinel.clients(primary, url, socket_timeout=2, socket_connect_timeout=2)
        quick: dict[str, Any] = {"serverSelectionTimeoutMS": 1000, "socketTimeoutMS": 5000}
        mongo: Any = pymongo.MongoClient(
            self._mongo.url,
            tz_aware=True,
            connectTimeoutMS=2000,
            readConcernLevel="majority",
            **quick,
        )
        self.db = mongo.lazarus
        self.sender, self.plain_sender = (
            sentinel_sender(url, "lazarus", password),
            Celery(set_as_current=False),
        )
        self.plain_sender.conf.broker_write_url = url
        self.plain_sender.conf.broker_transport_options = {
            "master_name": "lazarus",
            "socket_timeout": 2,
            "socket_connect_timeout": 2,
            "sentinel_kwargs": {"password": password, "socket_timeout": 1, "retry": None},
        }
        for closeable in (self.redis, mongo):
            self._exits.callback(closeable.close)
        return {}

    def _second_machine(self) -> AbstractContextManager[None]:
        return self.network.inside(SECOND)

    def is_whole(self) -> bool:
        return all(store.is_whole() for store in self.stores.values())

    def _keeps_its_ports(self) -> bool:
        return True
