"""Markdown for the generated parts."""

import re


def table(head, rows):
    def line(cells):
        return "| " + " | ".join(one_line(cell).replace("|", r"\|") for cell in cells) + " |\n"

    return line(head) + "|---" * len(head) + "|\n" + "".join(map(line, rows))


def one_line(text):
    return " ".join(text.split())


def code(values, separator=", "):
    return separator.join(f"`{value}`" for value in values)


def anchor(heading):
    """As GitHub makes it."""
    return re.sub(r"\]\(.*?\)|[^\w -]", "", heading.lower()).replace(" ", "-")
