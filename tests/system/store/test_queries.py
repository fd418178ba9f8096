"""No query between a report and its verified heal reads more than its own few documents."""

from tests.stack import QUICK, Stack
from tests.support import wait_for

STORED = 300
ONE_FOR_EACH_CHANNEL = ("lazarus.channels",)


def service(name, **more):
    probe = {"command": ["test", "-e", name], "timeout": "20s"}
    return {"kind": "service", "restart": ["touch", name], "probe": probe, **more}


def letters(number):
    return "".join(chr(ord("g") + int(digit)) for digit in str(number))


def test_no_hot_query_scans_a_collection(tmp_path):
    guarded = {"service_down": [{"do": "RESTART_SERVICE", "safety": "GUARDED"}]}
    targets = {
        "db": service("db"),
        "web": service("web", group="front", dependsOn="db"),
        "slow": service("slow", ladders=guarded),
        "seen": service("seen", watch="1s", failAfter=1),
    }
    with Stack(tmp_path, QUICK | {"targets": targets}) as stack, stack.mongo() as client:
        db = client.get_default_database()
        stack.incident(target="seen", status="RESOLVED")
        stack.post("/ingest", [{"message": f"zq{letters(n)} broke"} for n in range(STORED)])
        wait_for(lambda: db.incidents.count_documents({}) > STORED, 60)
        db.create_collection("system.profile", capped=True, size=64 << 20)
        db.command("profile", 2)

        (tmp_path / "seen").unlink()
        stack.post("/ingest", [{"message": "zqg broke", "correlationId": "c"}] * 3)
        stack.report("disk alert", component="host", fingerprint="alert")
        for name in ("web", "slow"):
            stack.report(component=name, type="service_down")
        wait_for(lambda: all((tmp_path / name).exists() for name in targets), 90)
        stack.post("/signals", {"type": "RECOVERED", "component": "host", "fingerprint": "alert"})
        stack.drained()
        db.command("profile", 0)
        queries = list(db["system.profile"].find({"planSummary": {"$exists": True}}))

    assert {"incidents", "targets", "healing_history"} <= {q["ns"].split(".")[1] for q in queries}
    wasteful = [
        (query["ns"], query["planSummary"], query["command"])
        for query in queries
        if ("COLLSCAN" in query["planSummary"] and query["ns"] not in ONE_FOR_EACH_CHANNEL)
        or max(query.get("keysExamined", 0), query.get("docsExamined", 0)) > STORED / 3
    ]
    assert not wasteful
