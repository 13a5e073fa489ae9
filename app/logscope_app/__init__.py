"""The dashboard: layout only. Every number comes from logscope."""
