from tests.system.repair.conftest import github, model, world  # noqa: F401
