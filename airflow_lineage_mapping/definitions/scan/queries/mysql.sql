-- [session]
SELECT DATABASE(), SUBSTRING_INDEX(CURRENT_USER(), '@', 1)

-- [before]
SET SESSION group_concat_max_len = 1000000

-- [relations]
SELECT table_schema, table_name, IF(table_type = 'VIEW', 'view', 'table'),
    IF(table_type = 'VIEW', NULL, table_comment), NULL, NULL, NULL
FROM information_schema.tables
WHERE table_type NOT IN ('SEQUENCE', 'TEMPORARY')
    AND table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')

-- [views]
SELECT table_schema, table_name, view_definition
FROM information_schema.views
WHERE table_schema <> 'sys' AND table_schema <> 'mysql'

-- [columns]
-- A star leaves out invisible columns, and a role with grants on single columns sees only those.
SELECT s, t, c, column_type, column_comment
FROM (
    SELECT table_schema AS s, table_name AS t, IF(INSTR(extra, 'INVISIBLE'), NULL, column_name) AS c,
        CAST(column_type AS CHAR) AS column_type, column_comment, ordinal_position
    FROM information_schema.columns
    WHERE table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')
    UNION ALL
    SELECT DISTINCT table_schema, table_name, NULL, NULL, NULL, 0
    FROM information_schema.column_privileges
    WHERE REPLACE(grantee, '''', '') = CURRENT_USER()
) AS listed
ORDER BY CAST(s AS BINARY), CAST(t AS BINARY), ordinal_position

-- [formulas]
-- MySQL, unlike MariaDB, escapes the quotes of an expression.
SELECT table_schema, table_name, column_name,
    REPLACE(CAST(generation_expression AS CHAR), CONCAT(CHAR(92 USING ascii), ''''), '''')
FROM information_schema.columns
WHERE generation_expression <> '' AND generation_expression NOT IN ('ROW START', 'ROW END')
    AND table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')

-- [routines]
SELECT r.routine_schema, r.routine_name, LOWER(r.routine_type), CONCAT('"', r.routine_schema, '"'),
    CONCAT(
        'CREATE ', r.routine_type, ' `', REPLACE(r.routine_schema, '`', '``'), '`.`',
        REPLACE(r.routine_name, '`', '``'), '`(', COALESCE(p.list, ''), ') ',
        IF(r.routine_type = 'FUNCTION', CONCAT('RETURNS ', r.dtd_identifier, ' '), ''),
        NULLIF(r.routine_definition, ''))
FROM information_schema.routines r
LEFT JOIN (
    SELECT specific_schema, specific_name, routine_type, GROUP_CONCAT(
        IF(routine_type = 'FUNCTION', '', parameter_mode), ' `', parameter_name, '` ', dtd_identifier
        ORDER BY ordinal_position SEPARATOR ', ') AS list
    FROM information_schema.parameters
    WHERE ordinal_position > 0
    GROUP BY specific_schema, specific_name, routine_type
) p ON (p.specific_schema, p.specific_name, p.routine_type)
    = (r.routine_schema, r.specific_name, r.routine_type)
WHERE r.routine_type IN ('PROCEDURE', 'FUNCTION') AND r.routine_schema NOT IN ('mysql', 'sys')

-- [triggers]
SELECT event_object_schema, event_object_table, trigger_name, CONCAT(
    'CREATE TRIGGER `', REPLACE(trigger_name, '`', '``'), '` ', action_timing, ' ',
    event_manipulation, ' ON `', REPLACE(event_object_schema, '`', '``'), '`.`',
    REPLACE(event_object_table, '`', '``'), '` FOR EACH ROW ', NULLIF(action_statement, ''))
FROM information_schema.triggers
WHERE trigger_schema <> 'sys'
