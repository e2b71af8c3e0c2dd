"""What each kind of statement does to the session's tables.

A statement is traced in full before it writes anything, so one that is not understood leaves no
half-made lineage.
"""
