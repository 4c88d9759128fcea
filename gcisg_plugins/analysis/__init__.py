"""The papers' measures and the report, free of any host."""

from gcisg_plugins.analysis.similarity import cka

__all__ = ["cka"]
