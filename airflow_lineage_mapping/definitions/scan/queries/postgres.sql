-- [session]
SELECT current_database(), current_user

-- [schemas]
SELECT nspname FROM pg_catalog.pg_namespace

-- [search_paths]
-- A role's setting for this database wins, then its own, then the database's, then the server's.
SELECT r.rolname, CASE WHEN r.rolname = session_user THEN current_setting('search_path') ELSE coalesce(
    (SELECT substr(setting, length('search_path=') + 1)
     FROM pg_catalog.pg_db_role_setting s, unnest(s.setconfig) AS setting
     WHERE setting ~ '^search_path=' AND s.setrole IN (r.oid, 0) AND s.setdatabase IN (d.oid, 0)
     ORDER BY s.setrole = 0, s.setdatabase = 0
     LIMIT 1),
    (SELECT CASE source WHEN 'configuration file' THEN setting ELSE boot_val END
     FROM pg_catalog.pg_settings WHERE name = 'search_path')) END
FROM pg_catalog.pg_roles r, pg_catalog.pg_database d
WHERE r.rolcanlogin AND d.datname = current_database()

-- [before]
-- With no search path, the server writes every name in a view or a trigger with its schema.
SELECT set_config('search_path', 'pg_catalog', true), set_config('lock_timeout', '60s', true)

-- [relations]
SELECT n.nspname, c.relname,
    CASE c.relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized_view' ELSE 'table' END,
    d.description, NULL, pn.nspname, p.relname
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_description d ON (d.classoid, d.objoid, d.objsubid) = (c.tableoid, c.oid, 0)
LEFT JOIN pg_inherits i ON i.inhrelid = c.oid AND i.inhseqno = 1
LEFT JOIN pg_class p ON p.oid = i.inhparent
LEFT JOIN pg_namespace pn ON pn.oid = p.relnamespace
WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND n.nspname !~ '^(pg_|information_schema$)'

-- [views]
SELECT n.nspname, c.relname, pg_get_viewdef(c.oid)
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('v', 'm') AND n.nspname !~ '^(pg_|information_schema$)'

-- [columns]
SELECT n.nspname, c.relname, a.attname, format_type(a.atttypid, a.atttypmod), d.description
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
LEFT JOIN pg_description d ON (d.classoid, d.objoid, d.objsubid) = (c.tableoid, c.oid, a.attnum)
WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND n.nspname !~ '^(pg_|information_schema$)'
ORDER BY c.oid, a.attnum

-- [formulas]
-- Before version 12 there is no attgenerated.
SELECT n.nspname, c.relname, a.attname, pg_get_expr(d.adbin, d.adrelid)
FROM pg_attrdef d
JOIN pg_attribute a ON (a.attrelid, a.attnum) = (d.adrelid, d.adnum)
JOIN pg_class c ON c.oid = d.adrelid
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE to_jsonb(a) ->> 'attgenerated' <> '' AND n.nspname !~ '^pg_'

-- [routines]
-- An extension's compiled functions are as good as built in.
SELECT n.nspname, p.proname, oidvectortypes(p.proargtypes),
    (SELECT substr(setting, length('search_path=') + 1)
     FROM unnest(p.proconfig) AS setting WHERE setting ~ '^search_path='),
    pg_get_functiondef(p.oid)
FROM pg_proc p
JOIN pg_namespace n ON n.oid = p.pronamespace
JOIN pg_language l ON l.oid = p.prolang
WHERE p.prokind IN ('f', 'p') AND n.nspname !~ '^(pg_|information_schema$)'
    AND NOT (l.lanname IN ('c', 'internal') AND EXISTS (
        SELECT FROM pg_depend e WHERE (e.classid, e.objid, e.deptype) = (p.tableoid, p.oid, 'e')))

-- [triggers]
SELECT n.nspname, c.relname, t.tgname::text, pg_get_triggerdef(t.oid)
FROM pg_trigger t
JOIN pg_class c ON c.oid = t.tgrelid
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE NOT t.tgisinternal AND t.tgenabled IN ('O', 'A') AND n.nspname !~ '^pg_'
UNION ALL
-- A write to a table also sets off the row triggers that only some of its partitions have.
(WITH RECURSIVE above(partition, whole) AS (
    SELECT i.inhrelid, i.inhparent
    FROM pg_inherits i JOIN pg_class c ON c.oid = i.inhrelid AND c.relispartition
    UNION ALL
    SELECT a.partition, i.inhparent FROM above a JOIN pg_inherits i ON i.inhrelid = a.whole
)
SELECT DISTINCT ON (c.oid, t.tgfoid, t.tgtype, t.tgargs)
    n.nspname, c.relname, concat(t.tgname, ' on ', p.relname), pg_get_triggerdef(t.oid)
FROM pg_trigger t
JOIN above a ON a.partition = t.tgrelid
JOIN pg_class p ON p.oid = a.partition
JOIN pg_class c ON c.oid = a.whole
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE NOT t.tgisinternal AND t.tgenabled IN ('O', 'A') AND t.tgtype & 1 = 1 AND NOT EXISTS (
    SELECT FROM pg_depend d WHERE (d.classid, d.objid, d.refclassid) = (t.tableoid, t.oid, t.tableoid))
ORDER BY c.oid, t.tgfoid, t.tgtype, t.tgargs, p.relname)
UNION ALL
SELECT n.nspname, c.relname, r.rulename, pg_get_ruledef(r.oid)
FROM pg_rewrite r
JOIN pg_class c ON c.oid = r.ev_class
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE r.rulename <> '_RETURN' AND r.ev_enabled IN ('O', 'A') AND n.nspname !~ '^pg_'

-- [built_ins]
-- Left out are those that no query can call, and those that may be given SQL or a table to read.
SELECT unnest(ARRAY[p.proname::text, nullif(n.nspname, 'pg_catalog') || '.' || p.proname])
FROM pg_catalog.pg_proc p
JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace
JOIN pg_catalog.pg_language l ON l.oid = p.prolang
WHERE NOT p.proargtypes::oid[] && ARRAY['internal', 'cstring']::regtype[]::oid[]
    AND p.prorettype <> ALL (ARRAY['internal', 'cstring', 'trigger']::regtype[]::oid[])
    AND (n.nspname = 'pg_catalog' AND p.proname !~ '_to_xml|^ts_(stat|rewrite)$'
        OR p.prokind IN ('a', 'w')
        OR n.nspname <> 'pg_catalog' AND l.lanname IN ('c', 'internal') AND (p.provolatile = 'i'
            OR NOT p.proargtypes::oid[] && ARRAY['text', 'name', 'regclass']::regtype[]::oid[]))
