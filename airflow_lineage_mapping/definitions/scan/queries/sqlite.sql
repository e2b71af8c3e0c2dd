-- [session]
-- Reading the catalog here refuses a file that is no database.
SELECT 'main', 'owner' FROM (SELECT count(*) FROM sqlite_master)

-- [relations]
SELECT 'main', name, type, NULL, NULL, NULL, NULL
FROM sqlite_master
WHERE type IN ('table', 'view') AND substr(name, 1, 7) <> 'sqlite_'

-- [views]
SELECT 'main', name, sql FROM sqlite_master WHERE type = 'view'

-- [columns]
-- One at a time, since a view whose table is gone would end the query.
SELECT 'main', '{table}', name, type, NULL FROM pragma_table_xinfo('{table}') WHERE hidden <> 1

-- [formulas]
SELECT 'main', t.name, NULL, t.sql FROM sqlite_master t
WHERE t.type = 'table' AND t.rootpage > 0 AND t.sql GLOB '*[Aa][Ss]*(*'

-- [routines]
SELECT NULL, NULL, NULL, NULL, NULL WHERE 0

-- [triggers]
SELECT 'main', t.name, g.name, g.sql
FROM sqlite_master g
JOIN sqlite_master t ON t.name = g.tbl_name COLLATE NOCASE AND t.type IN ('table', 'view')
WHERE g.type = 'trigger'
