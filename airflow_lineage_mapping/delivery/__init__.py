"""Stored events in, catalogs and files out: at least once, and in order within a run."""
