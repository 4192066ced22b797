"""From runs, races and sweeps to what is shown of them. It imports no Gradio."""
