from tests.system.healers.conftest import run  # noqa: F401
