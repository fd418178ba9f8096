from tests.unit.docs.reference import PAGE, render

PAGE.write_text(render())
