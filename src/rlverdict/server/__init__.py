"""The HTTP API and the console. Routes parse, call and render."""
