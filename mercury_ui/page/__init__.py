"""The Gradio page: its three tabs, and the handlers that answer them."""
