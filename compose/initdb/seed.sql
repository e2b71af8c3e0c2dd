-- Run once by psql, when the postgres volume is new. All data is made up.
CREATE USER airflow PASSWORD 'local-only';
CREATE DATABASE airflow OWNER airflow;
CREATE USER etl PASSWORD 'local-only';
CREATE DATABASE warehouse OWNER etl;

\connect warehouse
SET ROLE etl;

CREATE SCHEMA raw;
CREATE SCHEMA staging;
CREATE SCHEMA mart;

CREATE TABLE raw.stations (station_id int PRIMARY KEY, name text, district text);
CREATE TABLE raw.riders (rider_id int PRIMARY KEY, email text, plan text);
CREATE TABLE raw.rides (
    ride_id int PRIMARY KEY,
    rider_id int REFERENCES raw.riders,
    station_id int REFERENCES raw.stations,
    started_at timestamp,
    ended_at timestamp,
    fare_cents int
);
CREATE TABLE mart.district_days (
    district text, day date, minutes numeric, revenue numeric, PRIMARY KEY (district, day)
);
CREATE TABLE mart.rider_totals (rider_id int PRIMARY KEY, email_hash text, spent numeric);

INSERT INTO raw.stations
VALUES (1, 'Ferry Steps', 'Harbour'), (2, 'Fish Market', 'Harbour'), (3, 'Library', 'Old Town');

INSERT INTO raw.riders
SELECT n, 'rider' || n || '@example.com', CASE WHEN n % 4 = 0 THEN 'annual' ELSE 'single' END
FROM generate_series(1, 40) AS n;

-- Every twentieth ride has not ended.
INSERT INTO raw.rides
SELECT n, n % 40 + 1, n % 3 + 1, began,
       CASE WHEN n % 20 > 0 THEN began + (5 + n % 35) * interval '1 minute' END,
       100 + n % 35 * 15
FROM generate_series(1, 1000) AS n,
     LATERAL (SELECT timestamp '2026-06-01' + n * interval '10 minutes') AS ride (began);
