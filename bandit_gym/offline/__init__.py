"""Users' own tables and logs. The names load on first use, since their libraries are slow to import."""
