"""Summaries, verdicts and audits as people read them: in a terminal, as Markdown, CSV or HTML."""
