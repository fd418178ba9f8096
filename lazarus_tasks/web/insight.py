"""Metrics, and the report on a period."""

from fastapi import APIRouter

router = APIRouter()
