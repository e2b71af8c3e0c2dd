-- Written from SQL Server's documentation, and not run against it.

-- [session]
SELECT DB_NAME(), USER_NAME()

-- [search_paths]
SELECT USER_NAME(), '"' + SCHEMA_NAME() + '"' + CASE SCHEMA_NAME() WHEN 'dbo' THEN '' ELSE ', dbo' END

-- [relations]
-- A synonym for a table on a linked server is left without a parent.
SELECT SCHEMA_NAME(o.schema_id), o.name,
    CASE o.type WHEN 'V' THEN 'view' WHEN 'SN' THEN 'synonym' ELSE 'table' END,
    CAST(e.value AS nvarchar(4000)),
    PARSENAME(s.base_object_name, 3), PARSENAME(s.base_object_name, 2), PARSENAME(s.base_object_name, 1)
FROM sys.objects o
LEFT JOIN sys.synonyms s ON s.object_id = o.object_id AND PARSENAME(s.base_object_name, 4) IS NULL
LEFT JOIN sys.extended_properties e
    ON e.class = 1 AND e.major_id = o.object_id AND e.minor_id = 0 AND e.name = 'MS_Description'
WHERE o.type IN ('U', 'V', 'SN', 'ET') AND o.is_ms_shipped = 0

-- [views]
SELECT SCHEMA_NAME(schema_id), name, OBJECT_DEFINITION(object_id) FROM sys.views

-- [columns]
SELECT SCHEMA_NAME(o.schema_id), o.name, CASE c.is_hidden WHEN 0 THEN c.name END,
    TYPE_NAME(c.user_type_id), CAST(e.value AS nvarchar(4000))
FROM sys.objects o
JOIN sys.columns c ON c.object_id = o.object_id
LEFT JOIN sys.extended_properties e
    ON e.class = 1 AND e.major_id = o.object_id AND e.minor_id = c.column_id
    AND e.name = 'MS_Description'
WHERE o.type IN ('U', 'V', 'ET') AND o.is_ms_shipped = 0
ORDER BY o.object_id, c.column_id

-- [formulas]
SELECT SCHEMA_NAME(o.schema_id), o.name, c.name, c.definition
FROM sys.computed_columns c
JOIN sys.objects o ON o.object_id = c.object_id
WHERE o.type = 'U' AND o.is_ms_shipped = 0

-- [routines]
SELECT SCHEMA_NAME(schema_id), name, NULL, '"' + SCHEMA_NAME(schema_id) + '", dbo',
    OBJECT_DEFINITION(object_id)
FROM sys.objects
WHERE type IN ('P', 'FN', 'IF', 'TF', 'PC', 'FS', 'FT') AND is_ms_shipped = 0

-- [triggers]
SELECT OBJECT_SCHEMA_NAME(parent_id), OBJECT_NAME(parent_id), name, OBJECT_DEFINITION(object_id)
FROM sys.triggers
WHERE parent_class = 1 AND is_disabled = 0 AND is_ms_shipped = 0
