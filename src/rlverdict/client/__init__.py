"""Reporting to a server and reading from it. Nothing here imports the server or the store."""
