from hypothesis import HealthCheck, Phase, given, settings

# These wait, by design, for an error or a directive that may be on its way.
_PATIENT = ("/heal", "/directives")


def test_no_request_made_from_the_description_breaks_it(stack):
    # Imported here, so that only the worker which runs this test pays for it.
    import schemathesis
    from schemathesis import GenerationMode
    from schemathesis.checks import CHECKS, load_all_checks

    load_all_checks()
    checks = CHECKS.get_by_names(
        ["not_a_server_error", "status_code_conformance", "response_schema_conformance"]
    )
    schema = schemathesis.openapi.from_dict(stack.get("/openapi.json"))
    operations = [found.ok() for found in schema.get_all_operations()]
    assert len(operations) > 30

    def try_out(operation):
        @settings(
            max_examples=4,
            derandomize=True,
            deadline=None,
            database=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(operation.as_strategy() | operation.as_strategy(GenerationMode.NEGATIVE))
        def run(case):
            headers = {"Authorization": f"Bearer {stack.token}"}
            case.call_and_validate(base_url=stack.url, headers=headers, checks=checks)

        run()

    try:
        for operation in operations:
            if operation.path not in _PATIENT:
                try_out(operation)
    finally:
        stack.post("/api/resume")
