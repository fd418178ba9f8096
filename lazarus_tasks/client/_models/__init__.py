"""Calls to a model that heal: `Client.wrap`."""
