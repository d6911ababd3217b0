"""The console: pages drawn on the server from the same functions as the API."""
