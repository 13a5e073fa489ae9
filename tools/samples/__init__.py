"""Seeded generators of the synthetic files in sample_logs. Run: python -m tools.samples"""
