"""A web service that keeps its orders in MongoDB."""

import os
from typing import Any

import pymongo

from drills.stack.programs.app import App


class Orders(App):
    def __init__(self) -> None:
        client: pymongo.MongoClient[Any] = pymongo.MongoClient(
            os.environ["DATABASE"], serverSelectionTimeoutMS=1000, journal=True
        )
        self._orders = client.shop.orders

    def on_order(self) -> None:
        self._orders.insert_one({})

    def on_work(self) -> int:
        return self._orders.count_documents({})


if __name__ == "__main__":
    Orders().serve()
