"""The store: Parquet files that a manifest lists. docs/store.md describes the format."""
