"""Streamlit pages that only lay out what the analysis returns."""
