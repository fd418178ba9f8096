"""Read and compile the shipped configuration once, and not for each of a thousand tests.

This holds only in pytest's own process. Every command and stack still does the whole work.
"""

import copy
from functools import lru_cache, reduce

from lazarus_tasks.recognition import signatures
from lazarus_tasks.settings import load


def remember(patch):
    read, compiled = load._shipped, lru_cache(8)(signatures._Patterns)
    variables = " ".join(
        use[0] for _, text in load._shipped_text() for use in load._VARIABLE.finditer(text)
    )

    @lru_cache
    def merged(with_signatures, _expanded):
        return reduce(load._lay, read(with_signatures), load._Layer())

    def shipped(with_signatures):
        layer = merged(with_signatures, load._expand(variables))
        # Signatures are frozen, and are nearly all of it.
        frozen = {id(each): each for each in layer.values.get("signatures", ())}
        return [load._Layer(copy.deepcopy(layer.values, frozen), layer.places)]

    patch.setattr(load, "_shipped", shipped)
    patch.setattr(signatures, "_Patterns", lambda patterns: compiled(tuple(patterns)))
