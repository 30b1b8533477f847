"""The cases table: drafting, reading and checking it, and loading its rows."""
