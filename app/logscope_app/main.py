"""The script that Streamlit runs for every view. `logscope dashboard` starts it."""

from logscope_app.frame import show

show()
