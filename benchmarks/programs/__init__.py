"""The programs that are fuzzed: their registry, sources, builds and seeds."""
