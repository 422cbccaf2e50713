"""One adapter for each library. docs/development.md shows how to add one."""
