"""Serves a library over the Open Inference Protocol, on Ray Serve: `python -m modelc.serve`.

Nothing is imported here, since Ray must be configured before it is first imported.
"""
