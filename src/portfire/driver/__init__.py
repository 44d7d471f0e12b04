"""Code that runs in a Spark driver's Python: warm engines, and the runner of a workflow's steps.

That Python is the user's or the image's, so this package needs only pyspark and the standard library of
Python 3.8.
"""
