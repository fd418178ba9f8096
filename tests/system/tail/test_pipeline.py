import subprocess

from tests.stack import Stack
from tests.support import LAZARUS, wait_for
from tests.unit.sources.logs.samples import PYTHON


def test_a_log_written_before_the_server_starts_becomes_incidents_counted_once(tmp_path):
    stack, log = Stack(tmp_path, {"mode": "observe"}), tmp_path / "cart.log"
    log.write_text(f"INFO:shop:up\nERROR:shop:total\n{PYTHON}" * 3)
    command = [*LAZARUS, "tail", "--from-start", "cart.log"]
    with subprocess.Popen(command, cwd=tmp_path, env=stack.env) as tail:
        try:
            wait_for(lambda: list(stack.data_dir.glob("tail/*/spool/*.jsonl")))
            log.rename(tmp_path / "cart.log.1")
            log.write_text("ERROR:shop:[Errno 28] No space left on device\n")
            with stack:
                stack.incident(lambda found: found["type"] == "disk_full", component="cart")
                stack.incident(lambda found: found["count"] == 3, component="cart")
                tail.terminate()
                assert tail.wait(30) == 0

                for progress in stack.data_dir.glob("tail/*/*.json"):
                    progress.unlink()
                (tmp_path / "cart.log.1").replace(log)
                assert "3 sent" in stack.cli("tail", "--once", "cart.log").stdout
                stack.drained()
                assert sorted(found["count"] for found in stack.incidents()) == [1, 3]
        finally:
            tail.kill()
