"""The page behind an approval link."""

from fastapi import APIRouter

router = APIRouter()
