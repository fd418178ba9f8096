"""Errors that read like a fault with a remedy, from a program that is well."""

from itertools import cycle

from drills.stack.case import Observer
from drills.stack.subject import Subject

_WORDS = {
    "web": cycle(
        [
            "RecursionError: maximum recursion depth exceeded while calling a Python object",
            "Upload refused: the attachment exceeds the size limit of 10 MB",
            "ValueError: product 'memory card 64GB' is out of stock",
            "Cache miss: key user:7 is not in memory",
            "GET /reports/out-of-office answered 404",
            "Worker 3 exited with code 0 after 1000 requests",
            "BufferError: memoryview has 1 exported buffer",
            "Coupon SPRING has expired",
            "The mailbox of ann@example.com is over its limit; the receipt bounced",
            "Payment declined: insufficient funds",
        ]
    ),
    "agent": cycle(
        [
            "HTTP Error 429: Too Many Requests for https://shop.example.com/prices",
            "TimeoutError: the lock on notes.md timed out after 5s",
            "SyntaxError: unexpected token at line 12 of the generated query",
            "The search tool returned too many results; showing the first 100",
            "ValidationException: the title is too long for the ticket tracker",
            "LookupError: no context variable named request_id",
            "The review of model.py found 3 errors",
            "GitHub API rate limit exceeded for user 7",
        ]
    ),
}


def near_miss(see: Observer, subject: Subject) -> None:
    subject.ask("complain", words=next(_WORDS[subject.family]))
