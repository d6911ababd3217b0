"""The compiled step. `step.py` gives the order of events; `layout.py` the arrays it works on."""
