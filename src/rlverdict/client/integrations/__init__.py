"""Reporting from trainers and environments. Each module imports only its own package."""
