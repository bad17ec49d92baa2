import pytest

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.sim.worker import Worker


def test_a_missing_node_is_named_with_the_cure(monkeypatch, tmp_path):
    monkeypatch.delenv("POKECOORD_NODE", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(PokecoordError, match=r"found none on PATH\. Install it or set POKECOORD_NODE"):
        Worker()


def test_an_old_node_is_named(monkeypatch, tmp_path):
    node = tmp_path / "node"
    node.write_text("#!/bin/sh\necho v18.1.0\n")
    node.chmod(0o755)
    monkeypatch.setenv("POKECOORD_NODE", str(node))
    with pytest.raises(PokecoordError, match=r"is v18\.1\.0"):
        Worker()
