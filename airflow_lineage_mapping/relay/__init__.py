"""The process that joins spool, pipeline, store and delivery; one for each state directory."""
