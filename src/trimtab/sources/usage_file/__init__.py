"""Usage from a CSV or Parquet file of samples."""
