"""Tables, migrations, and one module of queries per subject. The same queries run on SQLite and PostgreSQL."""
