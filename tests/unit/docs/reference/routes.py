"""The HTTP routes, from the server's own description of them."""

import pkgutil
from functools import cache
from importlib import import_module

from fastapi import FastAPI

from lazarus_tasks.web import app, routes
from tests.unit.docs.reference.markdown import code, table


@cache
def _openapi():
    api = FastAPI()
    api.get("/health")(app.health)
    for module in pkgutil.iter_modules(routes.__path__):
        api.include_router(import_module(f"{routes.__name__}.{module.name}").router)
    return api.openapi()


def operations():
    return {
        (method.upper(), path): operation
        for path, methods in _openapi()["paths"].items()
        for method, operation in methods.items()
    }


def render():
    titles = {None: "monitoring", "reporting": "applications", "operating": "operators"}
    groups = {title: [] for title in titles.values()}
    for (method, path), operation in sorted(operations().items(), key=lambda item: item[0][::-1]):
        [tag] = operation.get("tags", [None])
        row = (f"`{method} {path}`", operation.get("description", ""), _input(operation))
        groups.setdefault(titles.get(tag, tag), []).append(row)
    return "\n".join(
        f"### Routes for {title}\n\n{table(('Route', 'Purpose', 'Input'), rows)}"
        for title, rows in groups.items()
    )


def _input(operation):
    query = [p["name"] for p in operation.get("parameters", ()) if p["in"] == "query"]
    body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
    inputs = {"Query": query, "Body": _fields(body.get("schema", {}))}
    return " ".join(f"{where}: {code(names)}." for where, names in inputs.items() if names)


def _fields(schema):
    if "anyOf" in schema:
        return _fields(schema["anyOf"][0])
    if "$ref" in schema:
        return _fields(_openapi()["components"]["schemas"][schema["$ref"].rpartition("/")[2]])
    return list(schema.get("properties", ()))
