"""How results are stored: JSON, delimited text, Parquet, archives and rows in memory.

What the rows mean is the business of the format modules one level up.
"""
