"""The data that everything shares: settings, frames, runs, files and errors. No torch."""
