"""The cache of compiled templates."""

import sys

import pytest
from jinja2 import DictLoader, Environment

from prov_belief.report.template_cache import TemplateCache


@pytest.fixture
def module_path(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setattr(sys, "pycache_prefix", None)
    (tmp_path / "__pycache__").mkdir()
    (tmp_path / "templating.py").write_text("autoescape = False")
    return tmp_path / "templating.py"


def render_cached(module_path, source="{{ text }}", autoescape=False):
    loader, cache = DictLoader({"page": source}), TemplateCache(module_path)
    environment = Environment(loader=loader, bytecode_cache=cache, autoescape=autoescape)
    return environment.get_template("page").render(text="<")


def test_template_is_compiled_again_only_after_it_or_the_module_changes(module_path):
    assert render_cached(module_path) == "<"
    # The option has no effect on code that comes from the cache.
    assert render_cached(module_path, autoescape=True) == "<"
    module_path.write_text("autoescape = True")
    assert render_cached(module_path, autoescape=True) == "&lt;"
    assert render_cached(module_path, "{{ text }}!", autoescape=True) == "&lt;!"


def test_template_renders_if_the_cache_cannot_be_written(module_path):
    (module_path.parent / "__pycache__").rmdir()
    assert render_cached(module_path) == "<"


def test_cache_is_not_written_if_bytecode_is_disabled(module_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    assert render_cached(module_path) == "<"
    assert not list((module_path.parent / "__pycache__").iterdir())


def test_truncated_cache_file_is_replaced(module_path):
    render_cached(module_path)
    (path,) = (module_path.parent / "__pycache__").iterdir()
    content = path.read_bytes()
    for length in range(0, 80, 4):
        path.write_bytes(content[:length])
        assert render_cached(module_path) == "<"
        assert path.stat().st_size > length
