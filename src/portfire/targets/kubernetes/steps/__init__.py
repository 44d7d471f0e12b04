"""The steps that build a driver pod: plain functions, named after Spark's feature steps."""
