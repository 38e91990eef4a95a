"""Work on whole files and whole graphs, streamed through a `Predictor` in bounded memory."""
