"""Lineage in files: other producers' events and relationship CSVs in, zips and CSVs out.

Reading events needs no store, so nothing is imported here.
"""
