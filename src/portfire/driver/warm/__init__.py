"""Warm engines: a spark-submit that stays, and runs one Python job after another.

    supervisor ── attendant ····socket···· host ── job        the job's own Python, forked for it
                                            │
                            keeper ──────── JVM

The `attendant` takes spark-submit's place under a job's supervisor, and the `keeper` is the JVM's parent.
Those two run in Portfire's Python. The `host` is the application that the JVM was started with.
"""
