-- [session]
SELECT current_database(), 'owner'

-- [relations]
SELECT schema_name, table_name, 'table', comment, NULL, NULL, NULL
FROM duckdb_tables() WHERE database_name = current_database() AND NOT internal
UNION ALL
SELECT schema_name, view_name, 'view', comment, NULL, NULL, NULL
FROM duckdb_views() WHERE database_name = current_database() AND NOT internal

-- [views]
SELECT schema_name, view_name, sql
FROM duckdb_views() WHERE database_name = current_database() AND NOT internal

-- [columns]
SELECT schema_name, table_name, column_name, data_type, comment
FROM duckdb_columns() WHERE database_name = current_database() AND NOT internal
ORDER BY schema_name, table_name, column_index

-- [formulas]
SELECT schema_name, table_name, NULL, sql FROM duckdb_tables()
WHERE database_name = current_database() AND contains(sql, 'GENERATED ALWAYS')

-- [routines]
SELECT schema_name, function_name, array_to_string(parameters, ', '), NULL,
    'CREATE MACRO "' || schema_name || '"."' || function_name || '"('
    || coalesce(array_to_string(parameters, ', '), '') || ') AS '
    || CASE function_type WHEN 'table_macro' THEN 'TABLE ' ELSE '' END || macro_definition
FROM duckdb_functions()
WHERE database_name = current_database() AND NOT internal AND macro_definition IS NOT NULL

-- [built_ins]
SELECT DISTINCT function_name FROM duckdb_functions()
WHERE internal AND function_type IN ('scalar', 'aggregate', 'macro')
