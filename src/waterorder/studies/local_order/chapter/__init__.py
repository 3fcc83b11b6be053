"""The local-order chapter of the report, a module for each section."""
