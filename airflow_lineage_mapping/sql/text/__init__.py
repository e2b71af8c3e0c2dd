"""From a script's text to its statements and their clauses.

sqlglot gives up a whole statement over one storage option or procedural keyword that it does not
know. So scripts are cut into statements and clauses here, and sqlglot parses what holds the
lineage: queries, FROM lists and expressions.
"""
