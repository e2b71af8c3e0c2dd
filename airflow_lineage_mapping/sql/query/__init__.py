"""From sqlglot's tree of a query to a Relation, in one pass that neither copies nor changes it."""
