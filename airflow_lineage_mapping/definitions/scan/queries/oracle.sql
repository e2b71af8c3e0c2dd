-- Written from Oracle's documentation, and not run against it.

-- [session]
SELECT SYS_CONTEXT('USERENV', 'SERVICE_NAME'), USER FROM dual

-- [search_paths]
SELECT USER, '"' || SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA') || '"' FROM dual

-- [relations]
-- A materialized view is also listed as a table. The later row of a name is the one that counts.
SELECT o.owner, o.object_name, LOWER(REPLACE(o.object_type, ' ', '_')), c.comments,
    NULL, s.table_owner, s.table_name
FROM all_objects o
JOIN all_users u ON u.username = o.owner AND u.oracle_maintained = 'N'
LEFT JOIN all_tab_comments c ON c.owner = o.owner AND c.table_name = o.object_name
LEFT JOIN all_synonyms s ON s.owner = o.owner AND s.synonym_name = o.object_name AND s.db_link IS NULL
WHERE o.object_type IN ('TABLE', 'VIEW', 'MATERIALIZED VIEW', 'SYNONYM') AND o.generated = 'N'
ORDER BY o.object_type DESC

-- [views]
SELECT owner, view_name, text
FROM all_views
WHERE owner IN (SELECT username FROM all_users WHERE oracle_maintained = 'N');
-- These texts are of the type LONG, which no UNION takes.
SELECT owner, mview_name, query FROM all_mviews

-- [columns]
SELECT c.owner, c.table_name, CASE WHEN c.column_id IS NOT NULL THEN c.column_name END,
    c.data_type, m.comments
FROM all_tab_columns c
JOIN all_users u ON u.username = c.owner AND u.oracle_maintained = 'N'
LEFT JOIN all_col_comments m
    ON m.owner = c.owner AND m.table_name = c.table_name AND m.column_name = c.column_name
ORDER BY c.owner, c.table_name, c.column_id

-- [formulas]
SELECT c.owner, c.table_name, c.column_name, c.data_default
FROM all_tab_cols c
JOIN all_users u ON u.username = c.owner AND u.oracle_maintained = 'N'
WHERE c.virtual_column = 'YES' AND c.hidden_column = 'NO'

-- [routines]
SELECT s.owner, s.name, NULL, '"' || s.owner || '"',
    CASE s.line WHEN 1 THEN 'CREATE ' END || s.text
FROM all_source s
JOIN all_users u ON u.username = s.owner AND u.oracle_maintained = 'N'
WHERE s.type IN ('PROCEDURE', 'FUNCTION')
ORDER BY s.owner, s.name, s.line

-- [triggers]
SELECT t.table_owner, t.table_name, t.trigger_name,
    CASE s.line WHEN 1 THEN 'CREATE ' END || s.text
FROM all_triggers t
JOIN all_users u ON u.username = t.owner AND u.oracle_maintained = 'N'
LEFT JOIN all_source s ON s.owner = t.owner AND s.name = t.trigger_name AND s.type = 'TRIGGER'
WHERE t.status = 'ENABLED' AND t.base_object_type IN ('TABLE', 'VIEW')
ORDER BY t.owner, t.trigger_name, s.line

-- [built_ins]
SELECT DISTINCT procedure_name FROM all_procedures WHERE owner = 'SYS' AND object_name = 'STANDARD'
