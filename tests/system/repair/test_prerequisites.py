from lazarus_tasks.repair import prerequisites


def test_prerequisites(world):
    world.write({"job.rb": "#!/usr/bin/env ruby\n"})
    world.declare("job.rb", environment=["DB_URL"], files=[{"path": "a", "template": "gone"}])
    findings = prerequisites.check(world.settings)
    assert [sentence.split()[0] for ok, sentence in findings if ok] == ["git", "Trials"]
    wrong = " ".join(sentence for ok, sentence in findings if not ok)
    for words in ("gh is not", "claude is not", "ruby is not", "DB_URL is not", "gone does not"):
        assert words in wrong
