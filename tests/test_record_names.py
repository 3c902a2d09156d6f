"""A saved record is found by its class's name alone."""

import collections
import importlib
import pkgutil

import repertoire
from repertoire.core.records import Record, is_built_in


def descendants(cls):
    for child in cls.__subclasses__():
        yield child
        yield from descendants(child)


def test_no_two_built_in_records_share_a_name():
    for module in pkgutil.walk_packages(repertoire.__path__, "repertoire."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    modules = collections.defaultdict(set)
    for cls in filter(is_built_in, descendants(Record)):
        modules[cls.__name__].add(cls.__module__)
    assert "Plateau" in modules
    assert {name: places for name, places in modules.items() if len(places) > 1} == {}
