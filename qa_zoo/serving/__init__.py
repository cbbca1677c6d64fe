"""Answering over HTTP: TensorFlow Serving's REST protocol, one route to ask, and a page."""
