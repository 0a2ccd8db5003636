"""Line and point charts as SVG and PDF. Nothing here knows what a chart is about.

A chart is laid out once as paths and texts, which both formats then write. Matplotlib is not
used because it took more CPU for a default report than the sweep that the report describes.
"""
