"""The Spark application that carries out a `Brief`.

The runner owns the one SparkContext. Each try of each step is a process of its own, forked from one that has
pyspark loaded, with its own connection to the JVM and its own session. `step`, `tenancy`, `guard`, `sql`,
`function` and `saving` run in that process, and the other modules in the runner's.
"""
