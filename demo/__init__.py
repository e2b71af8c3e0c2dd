"""`make demo`, and the local Airflow that it shares with the tests and the benchmarks."""
